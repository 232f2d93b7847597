"""Building a workbook with formulas, and recalculating it."""

import zipfile
from pathlib import Path
from xml.etree import ElementTree

from .job import ANTHROPIC, Job, Outcome, Workspace, expect, expect_files, expect_in

BUILD = """python - <<'END'
from openpyxl import Workbook
from openpyxl.styles import Font

book = Workbook()
sheet = book.active
sheet.append(["Item", "Count", "Price", "Cost"])
for row, item in enumerate([("Rope", 12, 7.5), ("Fender", 4, 31), ("Shackle", 25, 2.25)], 2):
    sheet.append([*item, f"=B{row}*C{row}"])
sheet.append(["Total", None, None, "=SUM(D2:D4)"])
for cell in sheet[1]:
    cell.font = Font(bold=True)
book.save("budget.xlsx")
END"""


def build_workbook(workspace: Workspace, folder: Path) -> None:
    workspace.open(folder)
    workspace.run(BUILD)
    # The script exits with 0 whatever happens.
    expect_in(workspace.run('python "$SKILLS"/xlsx/scripts/recalc.py budget.xlsx'), '"status": "success"')
    workspace.save("budget.xlsx")


def judge_workbook(outcome: Outcome) -> None:
    expect_files(outcome.folder, "budget.xlsx")
    with zipfile.ZipFile(outcome.folder / "budget.xlsx") as book:
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    formula = sheet.findtext(".//{*}c[@r='D5']/{*}f")
    value = sheet.findtext(".//{*}c[@r='D5']/{*}v")
    expect(formula == "SUM(D2:D4)" and value == "270.25", f"the total has formula {formula!r} and value {value!r}")


JOBS = [Job("xlsx", f"{ANTHROPIC}/xlsx", build_workbook, judge_workbook, python=["openpyxl"], programs=["soffice"])]
