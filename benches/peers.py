"""skillhost beside the fastest other tool for each job."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from inputs import Files, write_folder, write_zip
from rig import Client, Home, Rig
from timing import COPY, OVERLAPPED, REVIEW, Command, Contender, medians, p99, race, ready, versus

Install = Callable[[Home], Command]
# What bubblewrap gives a program.
SYSTEM = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp"
PYTHON = "/usr/bin/python3"


def installers(ours: Path, folder: Path, skill: str | None, with_npm: bool = False) -> dict[str, Install]:
    """Each tool's command to install one skill, or all. The peers read a folder, as neither takes a ZIP."""
    choice = ["--skill", skill] if skill else ["--all"]
    tools: dict[str, Install] = {"skillhost": lambda home: home.skillhost("install", ours, *choice, "--yes")}
    if shutil.which("gh"):
        options = [skill or "--all", "--from-local", "--agent", "claude-code"]
        tools["gh"] = lambda home: home.command("gh", "skill", "install", folder, *options)
    if with_npm and shutil.which("skills"):
        tools["npm skills"] = lambda home: home.command("skills", "add", folder, "-s", "*", "-a", "claude-code", "-y")
    return tools


def into_new_homes(rig: Rig, tools: dict[str, Install]) -> dict[str, Contender]:
    return {name: partial(lambda install: install(Home(rig)), install) for name, install in tools.items()}


def floors(rig: Rig, files: Files, source: Path) -> dict[str, Install]:
    """What must come before the approval, and the least that must come after it: a durable copy, on every core."""
    skills: dict[str, Files] = {}
    for path, content in files.items():
        skills.setdefault("/".join(path.split("/")[:2]), {})[path] = content
    shares: list[Files] = [{} for _ in os.sched_getaffinity(0)]
    for skill in sorted(skills.values(), key=len, reverse=True):
        min(shares, key=len).update(skill)
    folders = [write_folder(share, rig.scratch()) for share in shares]
    copy = 'for share; do cp -r "$share" . & done; wait; sync -f .'
    # The best case of staging the files during their review.
    both = f'"$0" inspect "$1" --json & shift; ({copy}); wait'
    return {
        REVIEW: lambda home: home.skillhost("inspect", source, "--json"),
        COPY: lambda home: home.command("sh", "-c", copy, "sh", *folders),
        OVERLAPPED: lambda home: home.command("sh", "-c", both, rig.programs / "skillhost", source, *folders),
    }


def installs(rig: Rig, repository: Files, skill: str) -> None:
    folder, archive = write_folder(repository, rig.scratch()), write_zip(repository, rig.scratch() / "all.zip")
    for container, source in (("a ZIP", archive), ("a folder", folder)):
        for what, chosen, target in (("one skill", skill, 0.25), ("the whole repository", None, 0.5)):
            tools = installers(source, folder, chosen) | ({} if chosen else floors(rig, repository, source))
            versus(f"Install {what} from {container}", medians(into_new_homes(rig, tools), 15, flush=True), target)
    peaks = {name: install(Home(rig)).peak_mib() for name, install in installers(archive, folder, None).items()}
    versus("Memory to install the whole repository", peaks, 0.5, "MiB")


def collections(rig: Rig, size: int) -> None:
    files = rig.inputs.repository(size)
    folder = write_folder(files, rig.scratch())
    tools = installers(folder, folder, None, with_npm=True)
    if size >= 1000:
        contenders = into_new_homes(rig, tools | floors(rig, files, folder))
        versus(f"Install {size:,} skills", medians(contenders, 9 if size == 1000 else 1, flush=True), 0.5)
    listers = {"skillhost": Home(rig).skillhost("list", "--json")}
    if "gh" in tools:
        listers["gh"] = Home(rig).command("gh", "skill", "list", "--json", "skillName,path")
    for name, lister in listers.items():
        Command(tools[name](Home(rig)).words, lister.environment, lister.folder)()
        listed = json.loads(lister())
        assert len(listed["skills"] if name == "skillhost" else listed) == size
    versus(f"List {size:,}", medians({name: ready(lister) for name, lister in listers.items()}, 21), 0.1)


def big_archive(rig: Rig, scale: int) -> None:
    files = rig.inputs.heavy_repository(scale)
    archive = write_zip(files, rig.scratch() / "big.zip")
    by_hand = 'unzip -q "$0" "repository-main/skills/skill-7/*" && sha256sum "$0"'
    tools: dict[str, Install] = {
        "skillhost": lambda home: home.skillhost("install", archive, "--skill", "skill-7", "--yes"),
        "unzip and sha256sum": lambda home: home.command("sh", "-c", by_hand, archive),
    }
    work = f"One skill out of a {archive.stat().st_size >> 20} MiB, {len(files):,}-entry ZIP"
    peak = tools["skillhost"](Home(rig)).peak_mib()
    versus(f"{work} (in {peak:.0f} MiB)", medians(into_new_homes(rig, tools), 7, flush=True), 1)


def after_a_pause(work: Callable[[], object]) -> Callable[[], object]:
    time.sleep(0.02)
    return work


def run_overhead(rig: Rig) -> None:
    home, folder = Home(rig), write_folder(rig.inputs.skill("idle"), rig.scratch())
    home.skillhost("install", folder, "--enable", "--yes")()
    bare = [PYTHON, "-s", str(folder / "scripts/main.py")]

    with Client(home) as client:
        works: dict[str, Callable[[], object]] = {
            "bare": home.command(*bare),
            "skillhost": partial(client.call, "process_run_skill", skill="idle", script="scripts/main.py"),
        }
        if shutil.which("bwrap"):
            wrapped = ["--unshare-all", *SYSTEM.split(), "--ro-bind", str(folder), str(folder), *bare]
            works["bubblewrap"] = home.command("bwrap", *wrapped)
        times = medians({name: partial(after_a_pause, work) for name, work in works.items()}, 200)
    floor = times.pop("bare")
    versus(
        f"What a run adds to bare python3 ({floor:.1f} ms)", {name: taken - floor for name, taken in times.items()}, 0.5
    )


def search(rig: Rig, catalog: Path, queries: list[str]) -> None:
    rows, home = json.loads(catalog.read_bytes()), Home(rig, catalog)
    home.skillhost("refresh")()
    database = sqlite3.connect(rig.scratch() / "fts.db")
    database.execute("CREATE VIRTUAL TABLE skills USING fts5(name, description, tags, tokenize = 'porter unicode61')")
    fields = ((row["name"], row["description"], " ".join(row["tags"])) for row in rows)
    database.executemany("INSERT INTO skills VALUES (?, ?, ?)", fields)
    database.commit()

    def fts5(query: str) -> object:
        terms = " OR ".join(json.dumps(word, ensure_ascii=False) for word in query.replace('"', " ").split())
        sql = "SELECT name, description FROM skills WHERE skills MATCH ? ORDER BY bm25(skills, 5, 1, 2) LIMIT 10"
        return database.execute(sql, [terms]).fetchall()

    def asking(engine: Callable[[str], object], turns: Iterator[str]) -> Callable[[], object]:
        return partial(engine, next(turns))

    rounds = 600 if len(rows) < 500_000 else 200
    with Client(home) as client:
        engines = {"skillhost": lambda query: client.call("skill_registry_search", query=query, limit=10), "FTS5": fts5}
        times = race(
            {name: partial(asking, engine, iter(queries * rounds)) for name, engine in engines.items()}, rounds
        )
    versus(f"Search {len(rows):,} rows through MCP, p99", {name: p99(taken) for name, taken in times.items()}, 0.1)
