"""Showing the person a question in their browser, and reading their answer."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from .job import SUPERPOWERS, Job, Outcome, Workspace, expect_files, expect_in

# The script stands in for the person's click.
SCREEN = """<h2>Which chart suits the tide table?</h2>
<div class="options">
  <div class="option" data-choice="curve" onclick="toggleSelect(this)"><h3>A curve</h3></div>
  <div class="option" data-choice="bars" onclick="toggleSelect(this)"><h3>Bars</h3></div>
</div>
<script>addEventListener("load", () => document.querySelector("[data-choice=bars]").click())</script>
"""
SCRIPTS = '"$SKILLS"/brainstorming/scripts'


@contextmanager
def browser_at(url: str) -> Iterator[None]:
    """Chromium, outside any sandbox. It can look up no name but those under localhost."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = [
            "--headless",
            "--no-sandbox",
            "--no-proxy-server",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE *.localhost",
            f"--user-data-dir={profile}",
        ]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(["chromium", *options, url], stdout=quiet, stderr=quiet) as browser:
            try:
                yield
            finally:
                browser.terminate()


def ask_in_the_browser(workspace: Workspace, folder: Path) -> None:
    workspace.describe("visual-companion.md")
    workspace.open(folder)
    server = json.loads(workspace.run(f'{SCRIPTS}/start-server.sh --project-dir "$PWD"'))
    address = workspace.forward(server["port"])
    workspace.write(f"{server['screen_dir']}/chart.html", SCREEN)
    # The server announces a screen once it has noticed the file.
    workspace.run(f"until grep -q screen-added {server['state_dir']}/server.log; do sleep 0.1; done")
    events = f"{server['state_dir']}/events"
    with browser_at(f"{address}?{urlsplit(server['url']).query}"):
        workspace.run(f"until test -s {events}; do sleep 0.1; done")
    # The click has come over the page's WebSocket, with the text that the browser showed.
    expect_in(workspace.read_text(events), '"choice":"bars"', '"text":"Bars"')


def judge_folder(outcome: Outcome) -> None:
    """The job is judged while its server runs, and saves nothing."""
    expect_files(outcome.folder)


JOBS = [
    Job(
        "brainstorming",
        f"{SUPERPOWERS}/brainstorming",
        ask_in_the_browser,
        judge_folder,
        programs=["node", "chromium"],
        needs_ports=True,
    )
]
