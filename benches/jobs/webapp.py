"""Clicking through a local page with Playwright."""

from pathlib import Path

from .job import ANTHROPIC, Job, Outcome, Workspace, expect, expect_files, expect_in, look_at

PAGE = """<!doctype html><title>Moorings</title>
<h1>Moorings</h1><p id="state">No berth is booked.</p><button>Book</button>
<script>
document.querySelector("button").onclick = async () => {
  const berth = await (await fetch("berth.json")).json();
  document.querySelector("#state").textContent = `Berth ${berth.number} is booked.`;
};
</script>
"""
# The skill launches Playwright's own browser, which is not a package. A failed launch advises this one.
AUTOMATION = """import shutil
from playwright.sync_api import sync_playwright

with sync_playwright() as p:
    browser = p.chromium.launch(headless=True, executable_path=shutil.which("chromium"))
    page = browser.new_page()
    page.goto("http://localhost:5173")
    page.wait_for_load_state("networkidle")
    page.click("text=Book >> nth=-1")
    page.wait_for_selector("text=Berth 17")
    open("state.txt", "w").write(page.inner_text("#state"))
    page.screenshot(path="booked.png", full_page=True)
    browser.close()
"""
WITH_SERVER = 'python "$SKILLS"/webapp-testing/scripts/with_server.py'


def click_through(workspace: Workspace, folder: Path) -> None:
    (folder / "index.html").write_text(PAGE)
    (folder / "berth.json").write_text('{"number": 17}')
    workspace.open(folder)
    expect_in(workspace.run(f"{WITH_SERVER} --help"), "--server")
    workspace.write("automation.py", AUTOMATION)
    workspace.run(f'{WITH_SERVER} --server "python -m http.server 5173" --port 5173 -- python automation.py')
    look_at(workspace, "booked.png")
    workspace.save("state.txt", "booked.png")


def judge_page(outcome: Outcome) -> None:
    expect_files(outcome.folder, "index.html", "berth.json", "state.txt", "booked.png")
    expect_in((outcome.folder / "state.txt").read_text(), "Berth 17 is booked.")
    expect((outcome.folder / "booked.png").read_bytes().startswith(b"\x89PNG"), "the screenshot is not a PNG")


JOBS = [
    Job(
        "webapp-testing",
        f"{ANTHROPIC}/webapp-testing",
        click_through,
        judge_page,
        python=["playwright"],
        programs=["chromium"],
    )
]
