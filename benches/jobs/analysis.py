"""Analysing a CSV with two scientific skills. Each report must hold figures that only this file gives."""

import json
import math
import statistics
from pathlib import Path

from .job import K_DENSE, Job, Outcome, Workspace, expect, expect_files, expect_in, look_at

SHELTERED = [41.2, 44.8, 39.5, 46.1, 43.3, 42.7, 45.4, 40.9, 44.0, 47.2, 42.1, 43.8]
EXPOSED = [37.4, 40.2, 35.9, 38.8, 41.5, 36.6, 39.3, 38.1, 34.7, 40.9, 37.8, 39.6]

T_TEST = """
import os

import matplotlib.pyplot as plt
import pandas as pd
import pingouin as pg
from scripts.assumption_checks import comprehensive_assumption_check

data = pd.read_csv(os.path.expandvars("$INPUTS/mussels.csv")).dropna()
checks = comprehensive_assumption_check(data=data, value_col="length_mm", group_col="site")
plt.savefig("variances.png")
sheltered, exposed = (data.length_mm[data.site == site] for site in ("sheltered", "exposed"))
test = pg.ttest(sheltered, exposed, correction="auto").iloc[0]
with open("report.md", "w") as report:
    print("# Shell length by site\\n", file=report)
    print(f"Sheltered: M = {sheltered.mean():.2f}. Exposed: M = {exposed.mean():.2f}.", file=report)
    print(f"Equal variances: {checks['homogeneity']['is_homogeneous']}.", file=report)
    print(f"t({test['dof']:.0f}) = {test['T']:.2f}, d = {pg.compute_effsize(sheltered, exposed):.2f}", file=report)
"""


def write_measurements(folder: Path) -> Path:
    """The last row has no length."""
    rows = [*(f"sheltered,{length}" for length in SHELTERED), *(f"exposed,{length}" for length in EXPOSED), "exposed,"]
    file = folder / "mussels.csv"
    file.write_text("\n".join(["site,length_mm", *rows]) + "\n")
    return file


def explore(workspace: Workspace, folder: Path) -> None:
    write_measurements(folder)
    workspace.describe("references/general_scientific_formats.md")
    workspace.open(folder)
    workspace.run('python "$SKILLS"/exploratory-data-analysis/scripts/eda_analyzer.py mussels.csv')
    expect_in(workspace.read_text("mussels_eda_report.md"), "Summary Statistics")
    workspace.save()


def judge_exploration(outcome: Outcome) -> None:
    expect_files(outcome.folder, "mussels.csv", "mussels_eda_report.md")
    report = (outcome.folder / "mussels_eda_report.md").read_text()
    figures = json.loads(report.partition("```json")[2].partition("```")[0])
    mean = figures["summary_statistics"]["length_mm"]["mean"]
    expect(math.isclose(mean, statistics.mean(SHELTERED + EXPOSED)), f"the mean is wrong in {figures}")
    expect(figures["missing_values"] == {"site": 0, "length_mm": 1}, f"the missing values are wrong in {figures}")


def compare_sites(workspace: Workspace, folder: Path) -> None:
    workspace.open(inputs=[write_measurements(folder)])
    workspace.write("compare.py", T_TEST)
    expect_in(workspace.run("python compare.py"), "All assumptions met")
    look_at(workspace, "variances.png")
    workspace.save("report.md", "variances.png", to=folder)


def judge_comparison(outcome: Outcome) -> None:
    expect_files(outcome.folder, "mussels.csv", "report.md", "variances.png")
    means = [statistics.mean(SHELTERED), statistics.mean(EXPOSED)]
    # Student's t, for groups of one size.
    variance = (statistics.variance(SHELTERED) + statistics.variance(EXPOSED)) / len(EXPOSED)
    t = (means[0] - means[1]) / math.sqrt(variance)
    report = (outcome.folder / "report.md").read_text()
    expect_in(report, *(f"M = {mean:.2f}" for mean in means), f"t({2 * len(EXPOSED) - 2}) = {t:.2f}")


JOBS = [
    Job("exploration", f"{K_DENSE}/exploratory-data-analysis", explore, judge_exploration, python=["pandas"]),
    Job(
        "statistics",
        f"{K_DENSE}/statistical-analysis",
        compare_sites,
        judge_comparison,
        python=["pandas", "scipy", "matplotlib", "seaborn", "pingouin"],
    ),
]
