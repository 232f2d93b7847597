"""Workspaces: what a command adds, and what opening one on a repository takes."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from inputs import write_folder
from peers import SYSTEM, after_a_pause
from rig import Client, Home, Rig
from timing import Contender, figure, heading, medians, row, versus

BASH = ["/usr/bin/bash", "-c", "true"]
FILES = 5000


def home_with_a_skill(rig: Rig) -> Home:
    home = Home(rig)
    home.skillhost("install", write_folder(rig.inputs.skill("idle"), rig.scratch()), "--enable", "--yes")()
    return home


def command_overhead(rig: Rig) -> None:
    home = home_with_a_skill(rig)
    with Client(home) as client:
        opened = client.call("workspace_open", skills=["idle"])["workspace_id"]
        works: dict[str, Callable[[], object]] = {
            "bare": home.command(*BASH),
            "skillhost": partial(client.call, "workspace_run", workspace_id=opened, command="true"),
        }
        if shutil.which("bwrap"):
            works["bubblewrap"] = home.command("bwrap", "--unshare-all", *SYSTEM.split(), *BASH)
        times = medians({name: partial(after_a_pause, work) for name, work in works.items()}, 200)
    floor = times.pop("bare")
    added = {name: taken - floor for name, taken in times.items()}
    versus(f"What a command adds to `bash -c true` ({floor:.2f} ms)", added, 0.33)


def made_up_repository(home: Home, count: int) -> Path:
    """A packed repository with eight files to a folder, of 12 KB on average."""
    folder, random = home.rig.scratch(), home.rig.inputs.random
    lines = [home.rig.inputs.words(8) + "\n" for _ in range(5000)]
    for number in range(count):
        path = folder / f"part{number // 512}/module{number // 64}/unit{number // 8}/file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(random.choices(lines, k=min(int(random.lognormvariate(4.5, 1.3)) + 1, 20_000))))
    (folder / ".gitignore").write_text("*.o\n/build\n")
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"], ["gc", "-q"]):
        home.command("git", "-C", folder, *identity, *words)()
    return folder


def on_a_repository(home: Home, folder: Path, rounds: int) -> dict[str, float]:
    """Races Git, and gives the time of each step of a job."""
    git = partial(home.command, "git", "-C", folder)
    files = git("ls-files", "-z")().split(b"\0")[:-1]
    worktree = home.path / "worktree"
    with Client(home) as client:
        opened: list[str] = []

        def open_one() -> None:
            opened.append(client.call("workspace_open", skills=["idle"], folder=str(folder))["workspace_id"])

        def run(command: str) -> None:
            client.call("workspace_run", workspace_id=opened[0], command=command)

        def clear() -> None:
            while opened:
                client.call("workspace_close", workspace_id=opened.pop())
            if worktree.exists():
                git("worktree", "remove", "--force", worktree)()

        def afresh(*works: Callable[[], object]) -> Contender:
            def prepare() -> Callable[[], object]:
                clear()
                return lambda: [work() for work in works]

            return prepare

        contenders = {
            "skillhost": afresh(open_one),
            "git worktree add": afresh(git("worktree", "add", "-q", "--detach", worktree)),
            "Open, and run a first command": afresh(open_one, partial(run, "true")),
            "Open, and run a first `git log`": afresh(open_one, partial(run, "git log -1")),
        }
        steps = medians(contenders, rounds, flush=True)
        versus(f"Open a workspace on {len(files):,} files", {name: steps[name] for name in list(steps)[:2]}, 0.5)

        clear()
        open_one()
        run("git status")
        edited = folder / files[len(files) // 2].decode()
        original = edited.read_bytes()

        def after_an_edit(work: Callable[[], object]) -> Callable[[], object]:
            edited.write_bytes(original + str(time.time()).encode())
            return after_a_pause(work)

        # Each command finds one file changed outside, and changes one itself.
        writes = "echo $RANDOM > result.txt"
        works: dict[str, Callable[[], object]] = {
            "bare": home.command("/usr/bin/bash", "-c", writes),
            "skillhost": partial(run, writes),
            "git status": git("status", "--porcelain"),
        }
        times = medians({name: partial(after_an_edit, work) for name, work in works.items()}, 60)
        edited.write_bytes(original)
        times["skillhost"] -= times.pop("bare")
        versus(f"What a command adds on {len(files):,} files", times, 0.5)

        def before_a_save() -> Callable[[], object]:
            run(writes)
            return partial(client.call, "workspace_save", workspace_id=opened[0])

        def before_closing() -> Callable[[], object]:
            clear()
            open_one()
            run("git log -1")
            return clear

        def before_rm() -> Callable[[], object]:
            clear()
            home.command("cp", "-r", folder, home.path / "copy")()
            return home.command("rm", "-rf", home.path / "copy")

        later = medians({"Save one file": before_a_save}, rounds)
        (folder / "result.txt").unlink()
        removals = {"Close, which deletes the copy": before_closing, "`rm -rf` of a copy, for comparison": before_rm}
        later |= medians(removals, 3, flush=True)
        shell = home.skillhost("shell", "idle", "--folder", folder, "--yes", "--", "true")
        later |= medians({"All of `skillhost shell -- true`": lambda: shell}, 3, flush=True)
    del steps["git worktree add"]
    return {"Open": steps.pop("skillhost"), **steps, "What a command adds": times["skillhost"], **later}


def repositories(rig: Rig, checkout: Path | None) -> None:
    home = home_with_a_skill(rig)
    if checkout:
        clone = rig.scratch()
        home.command("git", "clone", "-q", checkout, clone)()
        on_a_repository(home, clone, 9)
    usual = on_a_repository(home, made_up_repository(home, FILES), 9)
    large = on_a_repository(home, made_up_repository(home, FILES * 10), 5)
    heading("Workspace", f"{FILES:,} files", f"{FILES * 10:,} files", "Ratio")
    for step, taken in usual.items():
        row(step, figure(taken), figure(large[step]), f"{large[step] / taken:.1f}")
