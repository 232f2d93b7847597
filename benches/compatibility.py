"""Whether published scripts answer `--help` through skillhost as they do under plain bubblewrap."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import Home, Rig
from timing import heading, row

BY_EXTENSION = {".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "bash"}
BY_FIRST_LINE = {b"python": "python3", b"node": "node", b"sh": "bash"}
BUBBLEWRAP = """bwrap --unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL --new-session
    --die-with-parent --clearenv --setenv PATH /usr/local/bin:/usr/bin:/bin --setenv HOME /sandbox/home
    --setenv LANG C.UTF-8 --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --ro-bind /etc/alternatives /etc/alternatives --ro-bind /etc/passwd /etc/passwd
    --ro-bind /etc/ssl/certs /etc/ssl/certs --proc /proc --dev /dev --tmpfs /tmp --tmpfs /sandbox --dir /sandbox/home"""
PATIENCE_SECONDS = 5

# Standard output and standard error.
Answer = tuple[str, str]


@dataclass(frozen=True)
class Script:
    skill: Path
    path: str
    interpreter: str


def entry_scripts(checkouts: Path) -> Iterator[Script]:
    for file in sorted(checkouts.rglob("*")):
        skill = next((folder for folder in file.parents if (folder / "SKILL.md").exists()), None)
        if not skill or not file.is_file() or file.is_symlink() or {"node_modules", ".git"} & set(file.parts):
            continue
        text, interpreter = file.read_bytes(), BY_EXTENSION.get(file.suffix)
        if not file.suffix and text.startswith(b"#!"):
            first_line = text.partition(b"\n")[0]
            interpreter = next((name for word, name in BY_FIRST_LINE.items() if word in first_line), None)
        is_library = interpreter == "python3" and not re.search(rb"__main__|argv|argparse", text)
        if interpreter and not is_library:
            yield Script(skill, str(file.relative_to(skill)), interpreter)


def masked(stdout: str, stderr: str) -> Answer:
    """Without dates, and with one path for every sandbox."""

    def mask(text: str) -> str:
        return re.sub(r"\d{4}-\d\d-\d\d[ T]?[\d:.,]*Z?", "DATE", re.sub(r"/[\w/.-]*/sandbox-\w+", "/sandbox", text))

    return mask(stdout), mask(stderr)


def under_bubblewrap(script: Script) -> Answer | None:
    inside = f"/sandbox/workspace/skills/{script.skill.name}"
    program = [script.interpreter, script.path if "/" in script.path else f"./{script.path}", "--help"]
    with tempfile.TemporaryDirectory() as folder:
        copy = str(shutil.copytree(script.skill, Path(folder) / "skill", symlinks=True))
        words = [*BUBBLEWRAP.split(), "--bind", copy, inside, "--chdir", inside, *program]
        try:
            done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            return None
    answer = masked(done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
    return answer if done.returncode == 0 and any(answer) else None


def result_of(home: Home, *words: str | Path) -> Any:
    command = home.skillhost("--json", *words)
    return json.loads(subprocess.run(command.words, env=command.environment, capture_output=True).stdout)


def through_skillhost(home: Home, script: Script) -> Answer | None:
    install: list[str | Path] = ["install", script.skill, "--skill", ".", "--replace", "--enable", "--yes"]
    result = result_of(home, *install)
    if "--description" in result.get("error", {}).get("hint", ""):
        result = result_of(home, *install, "--description", "Published without a description.")
    for skill in result.get("installed") or result.get("unchanged", []):
        result = result_of(home, "run", skill["name"], script.path, "--yes", "--", "--help")
    return masked(result["stdout"], result["stderr"]) if result.get("exit_code") == 0 else None


def compare(rig: Rig, checkouts: Path) -> None:
    scripts = list(entry_scripts(checkouts.resolve()))
    answers = {script: answer for script in scripts if (answer := under_bubblewrap(script))}
    steady = {script: answer for script, answer in answers.items() if under_bubblewrap(script) == answer}
    heading("Tier", f"Status 0, of {len(answers)} (among {len(scripts)})", f"The same, of {len(steady)}", "The others")
    for tier in ("namespaces", "landlock"):
        home = Home(rig, sandbox=tier)
        ours = {script: answer for script in answers if (answer := through_skillhost(home, script))}
        same = [script for script, answer in steady.items() if ours.get(script) == answer]
        others = [script for script in answers if script not in (same if script in steady else ours)]
        row(tier, str(len(ours)), str(len(same)), ", ".join(f"{one.skill.name}/{one.path}" for one in others))
