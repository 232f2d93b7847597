"""Repeats real jobs with published skills through skillhost's workspace tools, and judges what each one saves.

CHECKOUTS holds anthropics/skills as `anthropics-skills`, K-Dense-AI/claude-scientific-skills as
`claude-scientific-skills`, JimLiu/baoyu-skills as `baoyu-skills`, and obra/superpowers as `superpowers`. The jobs were
written for their commits 9d2f1ae, 899a51b, 7c5e81f and 44c9b2d.

Packages are downloaded once, into target/jobs, and skillhost gets them from an index on loopback. Each job has a new
home, so its time includes installing them. With --shell they are installed beforehand.
"""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from rig import Home, Rig
from timing import heading, row

from . import analysis, brainstorming, docx, gif, markdown, packages, pdf, pptx, skill_creator, webapp, xlsx
from .job import Job, JobFailed, Outcome, Workspace, expect
from .shell import ShellWorkspace
from .tools import Session, ToolWorkspace

JOBS = [
    job
    for module in (docx, pdf, xlsx, pptx, gif, webapp, skill_creator, analysis, markdown, brainstorming)
    for job in module.JOBS
]
MAX_CARDS = 2
OLDER_KERNEL = Path(__file__).resolve().parents[2] / "tests/it/exec_broker/older_kernel.c"


@dataclass
class Result:
    cards: int = 0
    seconds: float = 0
    failure: str | None = None


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benches/jobs/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = [job.name for job in JOBS]
    built = Path(os.environ.get("CARGO_TARGET_DIR", packages.TARGET)) / "debug" / "skillhost"
    parser.add_argument("checkouts", metavar="CHECKOUTS", type=Path, nargs="?")
    parser.add_argument("--tier", choices=["namespaces", "landlock"], default="auto", help="default: the best one")
    parser.add_argument(
        "--landlock-abi",
        metavar="N",
        type=int,
        help="hide user namespaces and later Landlock versions; Ubuntu 24.04 has 4 (needs cc)",
    )
    parser.add_argument("--only", metavar="JOB", choices=names, action="append", help=f"any of {', '.join(names)}")
    parser.add_argument("--skillhost", metavar="PATH", type=Path, default=built, help="default: the debug build")
    parser.add_argument("--shell", action="store_true", help="run the same steps in plain bash, as a baseline")
    parser.add_argument("--keep", action="store_true", help="keep the homes and the saved files")
    parser.add_argument(
        "--serve-index",
        metavar="PACKAGE",
        nargs="*",
        help="only serve packages (npm:NAME for Node; default: the jobs' own), and print the settings that use them",
    )
    options = parser.parse_args()
    if options.checkouts is None and options.serve_index is None:
        parser.error("give CHECKOUTS or --serve-index")
    return options


def missing_requirements(jobs: list[Job], options: argparse.Namespace) -> list[str]:
    programs = {"bwrap", "openssl", "python3", *(program for job in jobs for program in job.programs)}
    if any(job.node for job in jobs):
        programs |= {"node", "npm"}
    files = {options.skillhost, *(options.checkouts / job.skill / "SKILL.md" for job in jobs)}
    missing = [program for program in programs if not shutil.which(program, path=packages.SYSTEM_PATH)]
    return sorted(missing) + sorted(str(file) for file in files if not file.is_file())


def on_an_older_kernel(programs: Path, abi: int, scratch: Path) -> Path:
    """A copy of the programs whose broker is started with the tests' stand-in for an older kernel."""
    folder = scratch / "programs"
    folder.mkdir()
    for name in ("skillhost", "skillhost-fetch-worker", "skillhost-unpack-worker"):
        shutil.copy(programs / name, folder)
    library = folder / "older_kernel.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, OLDER_KERNEL], check=True)
    broker = folder / "skillhost-exec-broker"
    words = shlex.join(["env", f"LANDLOCK_ABI={abi}", f"LD_PRELOAD={library}", str(programs / broker.name)])
    broker.write_text(f"#!/bin/sh\nexec {words}\n")
    broker.chmod(0o755)
    return folder


def new_home(rig: Rig, tier: str) -> Home:
    home = Home(rig, sandbox=tier)
    config = home.state / "config.toml"
    config.write_text(config.read_text().replace("[exec]\n", f"[exec]\n{packages.NODE_INDEX_SETTING}"))
    return home


def run_job(job: Job, rig: Rig, options: argparse.Namespace) -> Result:
    skill = (options.checkouts / job.skill).resolve()
    home = new_home(rig, options.tier)
    folder = home.path / job.name
    folder.mkdir()
    result = Result()
    cards: list[str] = []

    def run_on_saved_files(command: str) -> str:
        shell = ShellWorkspace(job, skill, rig.scratch())
        shell.open(folder)
        return shell.run(command)

    # A failure is caught inside, since the client's task groups would wrap it on its way out.
    with ExitStack() as stack:
        try:
            workspace: Workspace
            if options.shell:
                workspace = ShellWorkspace(job, skill, rig.scratch())
            else:
                home.skillhost("install", skill, "--enable", "--yes")()
                session = Session(home, stack)
                cards = session.cards
                workspace = ToolWorkspace(job, session, options.tier)
            started = time.perf_counter()
            try:
                workspace.describe()
                job.perform(workspace, folder)
                workspace.close()
            finally:
                result.seconds = time.perf_counter() - started
            job.judge(Outcome(folder, home, run_on_saved_files))
            expect(len(cards) <= MAX_CARDS, "\n\n".join([f"there were over {MAX_CARDS} cards:", *cards]))
        except JobFailed as failure:
            result.failure = str(failure)
        except (OSError, RuntimeError, LookupError, ValueError, subprocess.TimeoutExpired) as error:
            result.failure = f"{type(error).__name__}: {error}"
    result.cards = len(cards)
    return result


def run_jobs(jobs: list[Job], rig: Rig, options: argparse.Namespace) -> bool:
    failures = {}
    heading("Job", "Result", "Cards", "Seconds")
    for job in jobs:
        result = run_job(job, rig, options)
        row(job.name, "FAILED" if result.failure else "passed", str(result.cards), f"{result.seconds:.1f}")
        if result.failure:
            failures[job.name] = result.failure
    for name, failure in failures.items():
        print(f"\n{name} failed:\n{failure}")
    print(f"\n{len(jobs) - len(failures)} of {len(jobs)} jobs passed")
    return not failures


def serve_index(rig: Rig, names: list[str]) -> None:
    python = [name for name in names if not name.startswith("npm:")]
    node = [name.removeprefix("npm:") for name in names if name.startswith("npm:")]
    packages.publish(rig, python, node)
    print(f"# For config.toml. Served until Ctrl-C.\n{packages.index_settings(rig)}", flush=True)
    with suppress(KeyboardInterrupt):
        signal.pause()


def main() -> int:
    options = parse_options()
    jobs = [job for job in JOBS if not options.only or job.name in options.only]
    if options.shell:
        print(*(f"Skipped {job.name}, which needs a port\n" for job in jobs if job.needs_ports), sep="", end="")
        jobs = [job for job in jobs if not job.needs_ports]
    if options.serve_index is None and (missing := missing_requirements(jobs, options)):
        sys.exit(f"Missing: {', '.join(missing)}")
    scratch = Path(tempfile.mkdtemp(prefix="skillhost-jobs-")).resolve()
    try:
        programs = options.skillhost.resolve().parent
        if options.landlock_abi:
            programs = on_an_older_kernel(programs, options.landlock_abi, scratch)
        rig = Rig(programs, scratch, seed=0)
        for job in [] if options.serve_index else jobs:
            packages.publish(rig, job.python, job.node)
        if options.serve_index is not None:
            serve_index(rig, options.serve_index)
            return 0
        return 0 if run_jobs(jobs, rig, options) else 1
    finally:
        if options.keep:
            print(f"Kept {scratch}")
        else:
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
