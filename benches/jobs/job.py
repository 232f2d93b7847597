"""What a job is, and what it can ask of a workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rig import Home

ANTHROPIC = "anthropics-skills/skills"
K_DENSE = "claude-scientific-skills/scientific-skills"
BAOYU = "baoyu-skills/skills"
SUPERPOWERS = "superpowers/skills"
COMMAND_TIMEOUT_SECONDS = 180


class JobFailed(Exception):
    """A step failed, or the saved result is wrong."""


class Workspace(Protocol):
    """The workspace tools, for one skill and its packages. Each raises `JobFailed` if it does not succeed."""

    def describe(self, path: str | None = None) -> None:
        """Reads SKILL.md, or another file of the skill."""

    def open(self, folder: Path | None = None, inputs: Sequence[Path] = ()) -> None: ...

    def run(self, command: str) -> str:
        """Returns the command's standard output."""

    def forward(self, port: int) -> str:
        """Returns the address at which the person's browser finds the port."""

    def write(self, path: str, content: str) -> None: ...

    def replace(self, path: str, old: str, new: str) -> None: ...

    def read_text(self, path: str) -> str: ...

    def read_image(self, path: str) -> bytes: ...

    def save(self, *paths: str, to: Path | None = None) -> None:
        """Without paths, saves every change."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Outcome:
    """What a judge may use, none of it from the job's workspace."""

    folder: Path
    home: Home
    # Runs a command under bubblewrap, in a copy of the folder, with a fresh copy of the skill.
    run: Callable[[str], str]


@dataclass(frozen=True)
class Job:
    name: str
    # The skill's folder, within the checkouts.
    skill: str
    # Puts the person's files in the given folder, and then does what a model would.
    perform: Callable[[Workspace, Path], None]
    judge: Callable[[Outcome], None]
    python: Sequence[str] = ()
    node: Sequence[str] = ()
    programs: Sequence[str] = ()
    # Whether a server must outlast a command and reach a browser, which the baseline does not allow.
    needs_ports: bool = False


def expect(condition: object, message: str) -> None:
    if not condition:
        raise JobFailed(message)


def expect_in(text: str, *parts: str) -> None:
    for part in parts:
        expect(part in text, f"{part!r} is missing from:\n{text}")


def expect_files(folder: Path, *names: str) -> None:
    """The folder holds these entries, and nothing that the job made on the way."""
    found = sorted(entry.name for entry in folder.iterdir())
    expect(found == sorted(names), f"the folder holds {found}, not {sorted(names)}")


def look_at(workspace: Workspace, path: str) -> bytes:
    image = workspace.read_image(path)
    signature = b"\x89PNG" if path.endswith(".png") else b"\xff\xd8\xff"
    expect(image.startswith(signature) and len(image) > 2000, f"{path} came back as {len(image)} bytes: {image[:16]!r}")
    return image
