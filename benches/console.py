"""The console's pages, at the sizes that it must stay quick at."""

import http.client
import json
import os
import pty
import re
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from inputs import write_zip
from rig import Client, Home, Rig
from timing import figure, heading, race, ready, row


class Browser:
    """Follows the console's link, and then asks for pages with its cookies."""

    def __init__(self, link: str) -> None:
        address = urlsplit(link)
        self.connection = http.client.HTTPConnection(address.netloc)
        self.connection.request("GET", link.split(address.netloc, 1)[1])
        entry = self.connection.getresponse()
        entry.read()
        self.cookies = "; ".join(cookie.split(";")[0] for cookie in entry.headers.get_all("Set-Cookie", []))

    def get(self, page: str) -> bytes:
        self.connection.request("GET", f"/{page}", headers={"Cookie": self.cookies})
        answer = self.connection.getresponse()
        if answer.status != 200:
            raise RuntimeError(f"/{page} answered with {answer.status}")
        return answer.read()


@contextmanager
def console(home: Home) -> Iterator[Browser]:
    screen, terminal = pty.openpty()
    command = home.skillhost("console", "--no-open")
    with subprocess.Popen(
        command.words, env=command.environment, cwd=command.folder, stdin=terminal, stdout=terminal, stderr=terminal
    ) as process:
        shown = ""
        while not (link := re.search(r"(http://\S+)\s", shown)):
            shown += os.read(screen, 4096).decode()
        try:
            yield Browser(link[1])
        finally:
            process.terminate()


def page_times(rig: Rig, catalog: Path, queries: list[str], skills: int) -> dict[str, list[float]]:
    """With `skills` skills and a hundred audit lines for each."""
    home, names = Home(rig, catalog), [f"skill-{number}" for number in range(skills)]
    home.skillhost("install", write_zip(rig.inputs.repository(skills), rig.scratch() / "all.zip"), "--all", "--yes")()
    oldest_task = json.loads(home.skillhost("audit", "--actor", "unpack", "--json")())["records"][0]["task"]
    for _ in range(100):
        home.skillhost("enable", *names)()
    home.skillhost("refresh")()
    runs = [json.loads(home.skillhost("run", name, "scripts/main.py", "--yes", "--json")()) for name in names[:50]]
    skill = json.loads(home.skillhost("show", names[0], "--json")())["skill"]["id"]
    pages = {
        "Approvals, with a 60-file card": "approvals",
        "Skills": "skills",
        "One skill": f"skill?id={skill}",
        "Discover": f"discover?q={quote(queries[len(queries) // 2])}",
        "Runs": "runs",
        "One run": f"run?id={runs[0]['run_id']}",
        "Permissions": "permissions",
        "Audit": "audit",
        "Audit, the oldest task": f"audit?about={oldest_task}",
    }
    package = write_zip(rig.inputs.skill("asked-for", 60), rig.served / "asked-for.zip")
    with Client(home) as client, console(home) as browser:
        artifact = client.call("http_download", url=rig.url(package))["artifact_id"]
        client.ask_and_leave("skill_install_package", artifact_id=artifact, root="asked-for")
        assert b"asked-for" in browser.get("approvals")
        return race({name: ready(partial(browser.get, page)) for name, page in pages.items()}, 40)


def pages(rig: Rig, catalog: Path, queries: list[str]) -> None:
    heading("Console page", "100 skills, 10,000 audit lines", "1,000 and 100,000", "The slowest of those 40")
    small, large = (page_times(rig, catalog, queries, skills) for skills in (100, 1000))
    for name, times in large.items():
        row(name, figure(statistics.median(small[name])), figure(statistics.median(times)), figure(max(times)))
