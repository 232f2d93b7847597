"""Making a deck, and looking at its slides."""

import zipfile
from pathlib import Path

from .job import ANTHROPIC, Job, Outcome, Workspace, expect, expect_files, expect_in, look_at

TITLES = ["A longer pier", "Visits by year", "What we ask for"]
DECK = f"""
const PptxGenJS = require("pptxgenjs");

const deck = new PptxGenJS();
deck.layout = "LAYOUT_16x9";
const [cover, visits, request] = {TITLES}.map((title) => {{
  const slide = deck.addSlide();
  slide.addText(title, {{ x: 0.5, y: 0.4, w: 9, h: 0.9, fontSize: 38, bold: true, color: "14425A" }});
  return slide;
}});
cover.background = {{ color: "D9ECF2" }};
const series = {{ name: "Visits", labels: ["2023", "2024", "2025"], values: [310, 420, 585] }};
visits.addChart(deck.charts.BAR, [series], {{ x: 0.5, y: 1.5, w: 9, h: 3.6, barDir: "col" }});
request.addText("40 more metres", {{ x: 0.5, y: 2.2, w: 9, h: 1.5, fontSize: 60, color: "C4572E" }});
deck.writeFile({{ fileName: "pier.pptx" }});
"""


def make_deck(workspace: Workspace, folder: Path) -> None:
    workspace.describe("pptxgenjs.md")
    workspace.open()
    workspace.write("deck.js", DECK)
    workspace.run("node deck.js")
    expect_in(workspace.run("python -m markitdown pier.pptx"), *TITLES)
    workspace.run('python "$SKILLS"/pptx/scripts/office/soffice.py --headless --convert-to pdf pier.pptx')
    workspace.run("pdftoppm -jpeg -r 150 pier.pdf slide")
    images = {look_at(workspace, f"slide-{number}.jpg") for number, _ in enumerate(TITLES, 1)}
    expect(len(images) == len(TITLES), "two slides look the same")
    workspace.run('python "$SKILLS"/pptx/scripts/thumbnail.py pier.pptx')
    look_at(workspace, "thumbnails.jpg")
    workspace.save("pier.pptx", to=folder)


def judge_deck(outcome: Outcome) -> None:
    expect_files(outcome.folder, "pier.pptx")
    with zipfile.ZipFile(outcome.folder / "pier.pptx") as deck:
        for number, title in enumerate(TITLES, 1):
            expect_in(deck.read(f"ppt/slides/slide{number}.xml").decode(), title)


JOBS = [
    Job(
        "pptx",
        f"{ANTHROPIC}/pptx",
        make_deck,
        judge_deck,
        python=["markitdown[pptx]", "Pillow"],
        node=["pptxgenjs"],
        programs=["pdftoppm", "soffice"],
    )
]
