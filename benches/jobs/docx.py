"""Writing a Word report, and adding tracked changes to a contract."""

import subprocess
from pathlib import Path

from .job import ANTHROPIC, Job, Outcome, Workspace, expect, expect_files, expect_in, look_at

OFFICE = 'python "$SKILLS"/docx/scripts/office'
# The text does not name these, but its scripts import them.
PYTHON = ("defusedxml", "lxml")

REPORT = """
const fs = require("fs");
const { Document, HeadingLevel, Packer, Paragraph, Table, TableCell, TableRow, WidthType } = require("docx");

const width = (size) => ({ size, type: WidthType.DXA });
const cell = (text) => new TableCell({ width: width(4000), children: [new Paragraph(text)] });
const lines = fs.readFileSync("crossings.csv", "utf8").trim().split("\\n");
const rows = lines.map((line) => new TableRow({ children: line.split(",").map(cell) }));
const children = [
  new Paragraph({ heading: HeadingLevel.HEADING_1, text: "Ferry crossings in spring" }),
  new Paragraph("Traffic rose in each month of the season."),
  new Table({ width: width(8000), columnWidths: [4000, 4000], rows }),
];
const page = { size: { width: 12240, height: 15840 } };
Packer.toBuffer(new Document({ sections: [{ properties: { page }, children }] }))
  .then((bytes) => fs.writeFileSync("report.docx", bytes));
"""

CLAUSE = "The tenant pays each invoice within thirty days."
CONTRACT = f"# Mooring agreement\n\n{CLAUSE}\n\nEither party may end this agreement in writing.\n"
AUTHOR = 'w:author="Claude" w:date="2026-03-02T09:00:00Z"'
# Stands for the clause's text: it ends that run early, and starts another for the rest.
REVISED_CLAUSE = (
    "The tenant pays each invoice within </w:t></w:r>"
    f'<w:del w:id="901" {AUTHOR}><w:r><w:delText>thirty</w:delText></w:r></w:del>'
    f'<w:ins w:id="902" {AUTHOR}><w:r><w:t>sixty</w:t></w:r></w:ins>'
    '<w:r><w:t xml:space="preserve"> days.'
)


def write_report(workspace: Workspace, folder: Path) -> None:
    (folder / "crossings.csv").write_text("Month,Passengers\nMarch,4120\nApril,5375\nMay,7908\n")
    workspace.open(folder)
    expect_in(workspace.read_text("crossings.csv"), "Passengers")
    workspace.write("report.js", REPORT)
    workspace.run("node report.js")
    workspace.run(f"{OFFICE}/validate.py report.docx")
    workspace.run(f"{OFFICE}/soffice.py --headless --convert-to pdf report.docx")
    workspace.run("pdftoppm -jpeg -r 150 report.pdf page")
    look_at(workspace, "page-1.jpg")
    workspace.save("report.docx")


def judge_report(outcome: Outcome) -> None:
    expect_files(outcome.folder, "crossings.csv", "report.docx")
    expect_in(outcome.run(f"{OFFICE}/validate.py report.docx"), "PASSED")
    expect_in(outcome.run("pandoc report.docx -t gfm"), "# Ferry crossings in spring", "4120", "5375", "7908")


def track_changes(workspace: Workspace, folder: Path) -> None:
    subprocess.run(["pandoc", "-o", folder / "contract.docx"], input=CONTRACT, text=True, check=True)
    workspace.open(folder)
    expect_in(workspace.run("pandoc --track-changes=all contract.docx -t plain"), CLAUSE)
    workspace.run(f"{OFFICE}/unpack.py contract.docx unpacked/")
    expect_in(workspace.read_text("unpacked/word/document.xml"), CLAUSE)
    workspace.replace("unpacked/word/document.xml", CLAUSE, REVISED_CLAUSE)
    expect_in(workspace.run(f"{OFFICE}/pack.py unpacked/ contract.docx --original contract.docx"), "PASSED")
    workspace.save("contract.docx")


def judge_changes(outcome: Outcome) -> None:
    expect_files(outcome.folder, "contract.docx")
    read = "pandoc contract.docx --wrap=none -t markdown --track-changes"
    expect_in(outcome.run(f"{read}=all"), "[thirty]{.deletion", "[sixty]{.insertion")
    expect_in(outcome.run(f"{read}=accept"), CLAUSE.replace("thirty", "sixty"))
    rejected = outcome.run(f"{read}=reject")
    expect(rejected == CONTRACT, f"rejecting the changes does not restore the contract:\n{rejected}")


JOBS = [
    Job(
        "docx-report",
        f"{ANTHROPIC}/docx",
        write_report,
        judge_report,
        python=PYTHON,
        node=["docx"],
        programs=["pandoc", "pdftoppm", "soffice"],
    ),
    Job("docx-changes", f"{ANTHROPIC}/docx", track_changes, judge_changes, python=PYTHON, programs=["pandoc"]),
]
