"""Whether skillhost accepts the same signed skills as PyPI's `model-signing`, and how long each takes."""

import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from compatibility import result_of
from rig import Home, Rig
from timing import figure, heading, row

BUNDLE = "skill.oms.sig"
ACCEPTED = "verified"


def verdicts_of(tool: str, judge: Callable[[Path], str], skills: list[Path]) -> dict[Path, str]:
    """Judges each skill with a process of its own, and prints the tool's row."""
    verdicts: dict[Path, str] = {}
    times: list[float] = []
    for skill in skills:
        started = time.perf_counter()
        verdicts[skill] = judge(skill)
        times.append((time.perf_counter() - started) * 1000)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts.values()).most_common())
    row(tool, counts, figure(statistics.median(times)), figure(max(times)))
    return verdicts


def compare(rig: Rig, folder: Path, certificate: Path) -> None:
    skills = sorted(bundle.parent for bundle in folder.rglob(BUNDLE))
    if not skills:
        raise SystemExit(f"No skill under {folder} has a {BUNDLE}.")
    home = Home(rig)
    with (home.state / "config.toml").open("a") as config:
        config.write(f'[trust]\ncertificates = ["{certificate}"]\n')

    def skillhost(skill: Path) -> str:
        result = result_of(home, "inspect", skill, "--skill", ".")
        return str(result["error"]["code"] if "error" in result else result["skills"][0]["signature"]["status"])

    def model_signing(skill: Path) -> str:
        options: list[str | Path] = ["--signature", skill / BUNDLE, "--certificate_chain", certificate]
        done = subprocess.run(["model_signing", "verify", "certificate", skill, *options], capture_output=True)
        if done.returncode == 0:
            return ACCEPTED
        if b"Verification failed" not in done.stderr:
            raise SystemExit(f"model_signing gave no verdict:\n{done.stderr.decode()}")
        return "refused"

    heading("Tool", f"Verdicts on {len(skills)} skills", "Median", "Slowest")
    ours = verdicts_of("skillhost inspect", skillhost, skills)
    theirs = verdicts_of("model_signing verify", model_signing, skills)
    if disputed := [skill.name for skill in skills if (ours[skill] == ACCEPTED) != (theirs[skill] == ACCEPTED)]:
        raise SystemExit(f"The tools disagree about: {', '.join(disputed)}")
    print("\nThe tools accept the same skills.")
