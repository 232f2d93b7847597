"""The baseline: a job's steps in plain bash with a virtual environment, under bubblewrap with no network."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from compatibility import BUBBLEWRAP

from .job import COMMAND_TIMEOUT_SECONDS, Job, JobFailed, expect
from .packages import SYSTEM_PATH, node_modules, virtual_environment

# What LibreOffice, poppler and Chromium read outside /usr.
SYSTEM_FILES = (
    "/etc/chromium.d",
    "/etc/fonts",
    "/etc/hosts",
    "/etc/libreoffice",
    "/etc/ld.so.cache",
    "/var/cache/fontconfig",
    "/var/lib/libreoffice",
)


class ShellWorkspace:
    def __init__(self, job: Job, skill: Path, scratch: Path) -> None:
        self.skill = skill
        self.root = scratch
        self.work = scratch / "work"
        self.folder: Path | None = None
        python = virtual_environment(job.python)
        modules = node_modules(job.node)
        variables = {
            "PATH": f"{python}/bin:{SYSTEM_PATH}",
            "PYTHONPATH": f"/sandbox/skills/{skill.name}",
            "NODE_PATH": str(modules),
            "SKILLS": "/sandbox/skills",
            "INPUTS": "/sandbox/inputs",
            "TMPDIR": "/tmp",
        }
        self.sandbox = [*BUBBLEWRAP.split(), "--bind", str(scratch), "/sandbox", "--bind", f"{scratch}/tmp", "/tmp"]
        for path in (*SYSTEM_FILES, str(python), str(modules)):
            self.sandbox += ["--ro-bind-try", path, path]
        for name, value in variables.items():
            self.sandbox += ["--setenv", name, value]

    def describe(self, path: str | None = None) -> None:
        (self.skill / (path or "SKILL.md")).read_text()

    def open(self, folder: Path | None = None, inputs: Sequence[Path] = ()) -> None:
        self.folder = folder
        for name in ("work", "home", "tmp", "inputs"):
            (self.root / name).mkdir()
        shutil.copytree(self.skill, self.root / "skills" / self.skill.name, symlinks=True)
        if folder:
            shutil.copytree(folder, self.work, symlinks=True, dirs_exist_ok=True)
        for file in inputs:
            shutil.copy(file, self.root / "inputs")

    def run(self, command: str) -> str:
        done = subprocess.run(
            [*self.sandbox, "--chdir", "/sandbox/work", "bash", "-c", command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
        expect(done.returncode == 0, f"$ {command}\n{done.stdout}{done.stderr}exit code {done.returncode}")
        return done.stdout

    def forward(self, port: int) -> str:
        raise JobFailed(f"bubblewrap with no network cannot forward port {port}")

    def write(self, path: str, content: str) -> None:
        (self.work / path).parent.mkdir(parents=True, exist_ok=True)
        (self.work / path).write_text(content)

    def replace(self, path: str, old: str, new: str) -> None:
        text = self.read_text(path)
        expect(text.count(old) == 1, f"{path} has {old!r} {text.count(old)} times")
        self.write(path, text.replace(old, new))

    def read_text(self, path: str) -> str:
        return (self.work / path).read_text()

    def read_image(self, path: str) -> bytes:
        return (self.work / path).read_bytes()

    def save(self, *paths: str, to: Path | None = None) -> None:
        target = to or self.folder
        assert target
        if not paths:
            shutil.copytree(self.work, target, symlinks=True, dirs_exist_ok=True)
        for path in paths:
            shutil.copy(self.work / path, target if to else target / path)

    def close(self) -> None:
        pass
