"""Every feature through each interface, at a usual size and at ten times that."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from inputs import write_folder, write_zip
from rig import HOST, Client, Home, Rig
from timing import figure, heading, median, ready, row

Timings = Iterator[tuple[str, float]]
Work = Callable[[], object]
ROUNDS = 9


def timed(work: Work, before: Work = lambda: None) -> float:
    def prepared() -> Work:
        before()
        return work

    return median(prepared, ROUNDS)


class Stage:
    """A project with 50 skills from 5 archives, a 20-file skill in two versions, and 3 wheels; all times `scale`."""

    def __init__(self, rig: Rig, scale: int) -> None:
        self.rig, self.home = rig, Home(rig)
        for source in range(5):
            names = [f"skill-{source}-{number}" for number in range(10 * scale)]
            files = {f"{name}/{path}": text for name in names for path, text in rig.inputs.skill(name).items()}
            archive = write_zip(files, rig.served / f"{scale}-{source}.zip")
            self.home.skillhost("install", rig.url(archive), "--all", "--project", "--enable", "--yes")()
        first = rig.inputs.skill("subject", 20 * scale)
        first["scripts/copy_data.py"] = b"import shutil\nshutil.copytree('input/data', 'output/data')\n"
        second = {path: text + b"\n# More.\n" for path, text in first.items()}
        self.versions = [write_zip(files, rig.scratch() / "subject.zip").read_bytes() for files in (first, second)]
        self.archive = rig.served / f"subject-{scale}.zip"
        self.url = rig.url(self.archive)
        self.data = write_folder(
            {f"{number}.txt": rig.inputs.prose(10_000) for number in range(10 * scale)}, rig.scratch() / "data"
        )
        self.packages = [f"package{scale}x{number}" for number in range(3 * scale)]
        for name in self.packages:
            rig.publish_package(name, rig.inputs.modules())
        self.publish_next()
        self.install()

    def publish_next(self) -> None:
        self.versions.reverse()
        self.archive.write_bytes(self.versions[0])

    def install(self) -> None:
        self.home.skillhost("install", self.url, "--replace", "--enable", "--yes")()

    def uninstall(self) -> None:
        self.install()
        self.home.skillhost("uninstall", "subject", "--yes")()

    def remove_packages(self) -> None:
        self.home.skillhost("deps", "subject", "--remove")()
        self.home.skillhost("deps", "--prune")()

    def timed_deps(self, install: Work) -> float:
        """Each round starts with no packages, and none are left to slow the other features."""
        taken = timed(install, self.remove_packages)
        self.remove_packages()
        return taken


def command_line(stage: Stage) -> Timings:
    cli = stage.home.skillhost
    yield "inspect URL", timed(cli("inspect", stage.url))
    yield "install URL", timed(cli("install", stage.url, "--yes"), stage.uninstall)
    yield "uninstall", timed(cli("uninstall", "subject", "--yes"), stage.install)
    stage.install()
    yield "update", timed(cli("update", "subject", "--yes"), stage.publish_next)
    yield "enable", timed(cli("enable", "subject"), cli("disable", "subject"))
    yield (
        "run, with an input folder that it copies",
        timed(cli("run", "subject", "scripts/copy_data.py", "--input", stage.data, "--yes")),
    )
    wanted = [f"--python={name}" for name in stage.packages]
    yield "deps, with the installer's own time", stage.timed_deps(cli("deps", "subject", *wanted, "--yes"))
    for words in (
        "rollback subject --yes",
        "diff subject",
        "show subject",
        "list",
        "verify",
        "outdated",
        "sync",
        "runs",
    ):
        yield words.split()[0] + (", with nothing to do" if words == "sync" else ""), timed(cli(*words.split()))

    def sync_elsewhere() -> Work:
        other = Home(stage.rig)
        (other.project / "skillhost.lock").write_bytes((stage.home.project / "skillhost.lock").read_bytes())
        return other.skillhost("sync", "--yes")

    yield "sync, on a new machine", median(sync_elsewhere, 3)
    link, unlink = cli("link", "codex", "--project", "--yes"), cli("unlink", "codex", "--project")
    yield "link", timed(link, lambda: (link(), unlink()))
    unlink()
    setup = ["setup", "claude-code", "codex", "gemini-cli", "--project", "--yes"]
    yield "setup of three agents", timed(cli(*setup), cli(*setup, "--undo"))
    yield "setup, with nothing to do", timed(cli(*setup))
    yield "enable, with entries for them", timed(cli("enable", "skill-0-0"), cli("disable", "skill-0-0"))
    yield "setup --undo", timed(cli(*setup, "--undo"), cli(*setup))
    yield "inspect --format sarif", timed(cli("inspect", stage.url, "--format", "sarif"))
    config = stage.home.state / "config.toml"
    settings = config.read_text()
    config.write_text(f'{settings}[policy]\nallow_sources = ["{HOST}"]\ndeny_findings = "high"\n')
    yield "install URL, under a policy", timed(cli("install", stage.url, "--yes"), stage.uninstall)
    yield "verify, under a policy", timed(cli("verify"))
    config.write_text(settings)
    stage.install()
    for words in ("audit", "audit --verify", "approvals", "doctor"):
        yield words, timed(cli(*words.split()))


def mcp(stage: Stage) -> Timings:
    with Client(stage.home) as client:

        def tool(called: str, **arguments: object) -> Callable[[], Any]:
            return partial(client.call, called, **arguments)

        yield "http_download", timed(tool("http_download", url=stage.url))
        artifact = client.call("http_download", url=stage.url)["artifact_id"]
        yield "skill_inspect_package", timed(tool("skill_inspect_package", artifact_id=artifact))
        yield (
            "skill_install_package",
            timed(tool("skill_install_package", artifact_id=artifact, root="subject"), stage.uninstall),
        )
        yield "skill_uninstall", timed(tool("skill_uninstall", name="subject"), stage.install)
        stage.install()
        yield "skill_update", timed(tool("skill_update", name="subject"), stage.publish_next)
        yield "skill_list", timed(tool("skill_list"))
        yield "skill_describe", timed(tool("skill_describe", name="subject"))
        yield "tools/list, with the enabled skills", timed(partial(client.request, "tools/list"))
        yield "skills/list", timed(partial(client.request, "skills/list"))
        run = tool("process_run_skill", skill="subject", script="scripts/copy_data.py", inputs=[str(stage.data)])
        yield "process_run_skill, with the same input", timed(run)
        run_id = run()["run_id"]
        yield "run_read_output", timed(tool("run_read_output", run_id=run_id, path="output/data/0.txt"))
        yield "run_export", median(lambda: tool("run_export", run_id=run_id, to=str(stage.rig.scratch())), ROUNDS)
        prepare = tool("process_prepare_dependencies", skill="subject", python=stage.packages)
        yield "process_prepare_dependencies", stage.timed_deps(prepare)
        page = stage.rig.served / "page.html"
        page.write_text(
            "".join(f"<p><a href='{path.name}'>{path.read_text()[:2000]}</a>" for path in stage.data.iterdir())
        )
        yield "http_read", timed(tool("http_read", url=stage.rig.url(page)))


def features(rig: Rig) -> None:
    heading("Interface", "Feature", "Usual size", "Ten times that")
    stages = [Stage(rig, 1), Stage(rig, 10)]
    for name, interface in (("CLI", command_line), ("MCP", mcp)):
        for (feature, usual), (_, large) in zip(*(list(interface(stage)) for stage in stages), strict=True):
            row(name, feature, figure(usual), figure(large))


def catalog(rig: Rig, served: Path, queries: list[str]) -> None:
    rows = f"{len(json.loads(served.read_bytes())):,} rows"
    home = Home(rig, served)
    started = time.perf_counter()
    peak = home.skillhost("refresh").peak_mib()
    row(f"Download and index {rows}", figure(time.perf_counter() - started, "s"), figure(peak, "MiB"))
    turns = iter(queries * 1000)
    whole = median(lambda: home.skillhost("search", "--", next(turns)), 60)
    row(f"`skillhost search`, {rows}", figure(whole), figure(home.skillhost("search", queries[0]).peak_mib(), "MiB"))
    with Client(home) as client:
        taken = median(lambda: partial(client.call, "skill_registry_search", query=next(turns)), 600)
        row(f"Search through MCP, {rows}", figure(taken), figure(client.footprint()[0], "MiB"))


def serving(rig: Rig, calls: int) -> None:
    home, archive = Home(rig), write_zip(rig.inputs.skill("subject"), rig.served / "mixed.zip")
    starts = []
    for _ in range(21):
        started = time.perf_counter()
        with Client(home) as client:
            starts.append((time.perf_counter() - started) * 1000)
            client.request("tools/list")
            idle = client.footprint()[0]
    row("`serve`, from its start to its first answer; idle", figure(statistics.median(starts)), figure(idle, "MiB"))

    def ten_calls() -> None:
        task = client.call("task_begin")["task_id"]
        artifact = client.call("http_download", url=rig.url(archive), task_id=task)["artifact_id"]
        client.call("skill_inspect_package", artifact_id=artifact, task_id=task)
        client.call("skill_install_package", artifact_id=artifact, root="subject", task_id=task)
        client.call("skill_list")
        client.call("skill_describe", name="subject")
        run_id = client.call("process_run_skill", skill="subject", script="scripts/main.py")["run_id"]
        client.call("run_read_output", run_id=run_id, path="stdout")
        client.call("skill_uninstall", name="subject")
        client.call("task_end", task_id=task)

    with Client(home) as client:
        done = 0
        for mark in (calls // 10, calls // 2, calls):
            each = median(ready(ten_calls), (mark - done) // 10 - 1) / 10
            time.sleep(0.1)
            memory, descriptors, children = client.footprint()
            held = f"{figure(memory, 'MiB')}, {descriptors} descriptors, {children} children"
            row(f"A call, up to {mark:,} mixed calls on one server", figure(each), held)
            done = mark
