"""Writing and packaging a skill."""

import json
from pathlib import Path

from .job import ANTHROPIC, Job, Outcome, Workspace, expect, expect_files

SKILL = """---
name: knots
description: Converts a speed in knots to kilometres an hour. Use it when a boat's or the wind's speed needs converting.
---

Run `python scripts/convert.py KNOTS`, and give the answer with its unit.
"""
SCRIPT = 'import sys\n\nprint(f"{float(sys.argv[1]) * 1.852:.1f} km/h")\n'


def create_skill(workspace: Workspace, folder: Path) -> None:
    workspace.open(folder)
    workspace.write("knots/SKILL.md", SKILL)
    workspace.write("knots/scripts/convert.py", SCRIPT)
    workspace.run("python knots/scripts/convert.py 10")
    workspace.run("python -m scripts.package_skill knots")
    workspace.save()


def judge_package(outcome: Outcome) -> None:
    expect_files(outcome.folder, "knots", "knots.skill")
    expect((outcome.folder / "knots/scripts/convert.py").read_text() == SCRIPT, "the saved script differs")
    result = json.loads(outcome.home.skillhost("--json", "install", outcome.folder / "knots.skill", "--yes")())
    expect([skill["name"] for skill in result["installed"]] == ["knots"], f"the install gave {result}")


# The text does not name PyYAML, but its scripts import it.
JOBS = [Job("skill-creator", f"{ANTHROPIC}/skill-creator", create_skill, judge_package, python=["pyyaml"])]
