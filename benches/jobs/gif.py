"""Making an animation with a skill that is only a library."""

from pathlib import Path

from .job import ANTHROPIC, Job, Outcome, Workspace, expect_files, expect_in

ANIMATION = """
from core.easing import interpolate
from core.frame_composer import create_gradient_background, draw_circle
from core.gif_builder import GIFBuilder

builder = GIFBuilder(width=128, height=128, fps=12)
for step in range(16):
    frame = create_gradient_background(128, 128, (200, 230, 250), (20, 80, 140))
    height = interpolate(20, 100, step / 15, easing="bounce_out")
    draw_circle(frame, (20 + 6 * step, int(height)), 16, fill_color=(240, 90, 40))
    builder.add_frame(frame)
builder.save("buoy.gif", num_colors=48, optimize_for_emoji=True)
"""
VALIDATE = """python - <<'END'
from core.validators import validate_gif

passes, details = validate_gif("buoy.gif", is_emoji=True)
print(f"passes={passes} animated={details['frame_count'] > 1}")
END"""


def animate(workspace: Workspace, folder: Path) -> None:
    workspace.open()
    workspace.write("buoy.py", ANIMATION)
    workspace.run("python buoy.py")
    workspace.run(VALIDATE)
    workspace.save("buoy.gif", to=folder)


def judge_animation(outcome: Outcome) -> None:
    expect_files(outcome.folder, "buoy.gif")
    expect_in(outcome.run(VALIDATE), "passes=True animated=True")


JOBS = [Job("gif", f"{ANTHROPIC}/slack-gif-creator", animate, judge_animation, python=["pillow", "imageio", "numpy"])]
