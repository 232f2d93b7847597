"""Filling in a PDF form, and merging two files and extracting their table."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

from .job import ANTHROPIC, Job, Outcome, Workspace, expect, expect_files, expect_in, look_at

# Each field's name, label and answer. The names say nothing, so a model has to look at the page.
FIELDS = [("f1", "Name of vessel", "Marigold"), ("f2", "Home port", "Port Ellery"), ("f3", "Length in metres", "11.4")]
TABLE = [["Berth", "Nights", "Fee"], ["North", "14", "322.50"], ["East", "9", "207.25"], ["South", "21", "483.00"]]

EXTRACT = """
import csv
import pdfplumber

with pdfplumber.open("merged.pdf") as pdf, open("fees.csv", "w", newline="") as file:
    for page in pdf.pages:
        for table in page.extract_tables():
            csv.writer(file).writerows(table)
"""


def text_at(x: int, y: int, text: str) -> str:
    return f"BT /Helv 12 Tf {x} {y} Td ({text}) Tj ET"


def write_pdf(path: Path, drawing: Sequence[str], fields: Sequence[str] = ()) -> None:
    """Writes one page. `fields` holds each text field's own entries."""
    fonts = "<< /Font << /Helv 4 0 R >> >>"
    widgets = " ".join(f"{6 + number} 0 R" for number in range(len(fields)))
    form = f"/AcroForm << /Fields [{widgets}] /DR {fonts} >>" if fields else ""
    stream = "\n".join(drawing)
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources {fonts} /Contents 5 0 R"
        f" /Annots [{widgets}] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        *(f"<< /Type /Annot /Subtype /Widget /FT /Tx /F 4 /DA (/Helv 12 Tf 0 g) {field} >>" for field in fields),
    ]
    body = "%PDF-1.7\n"
    offsets = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    path.write_text(body + offsets + trailer)


def write_form(path: Path) -> None:
    drawing = [text_at(72, 720, "Application for a berth")]
    widgets = []
    for number, (name, label, _) in enumerate(FIELDS):
        y = 660 - 40 * number
        drawing += [text_at(72, y + 6, label), f"220 {y} 280 22 re S"]
        widgets.append(f"/T ({name}) /Rect [220 {y} 500 {y + 22}]")
    write_pdf(path, drawing, widgets)


def write_table(path: Path) -> None:
    drawing = []
    for row, cells in enumerate(TABLE):
        for column, cell in enumerate(cells):
            x = 72 + 120 * column
            y = 660 - 24 * row
            drawing += [f"{x} {y} 120 24 re S", text_at(x + 6, y + 8, cell)]
    write_pdf(path, drawing)


def script(name: str, *paths: str) -> str:
    """The text says to run its scripts from the skill's folder."""
    arguments = " ".join(f'"$work"/{path}' for path in paths)
    return f'work=$PWD && cd "$SKILLS"/pdf && python scripts/{name}.py {arguments}'


def fill_form(workspace: Workspace, folder: Path) -> None:
    write_form(folder / "form.pdf")
    workspace.describe("forms.md")
    workspace.open(folder)
    expect_in(workspace.run(script("check_fillable_fields", "form.pdf")), "has fillable")
    workspace.run(script("extract_form_field_info", "form.pdf", "fields.json"))
    found = json.loads(workspace.read_text("fields.json"))
    workspace.run("mkdir pages && " + script("convert_pdf_to_images", "form.pdf", "pages"))
    look_at(workspace, "pages/page_1.png")
    values = [
        {"field_id": field["field_id"], "page": field["page"], "description": label, "value": answer}
        for field, (_, label, answer) in zip(found, FIELDS, strict=True)
    ]
    workspace.write("values.json", json.dumps(values))
    workspace.run(script("fill_fillable_fields", "form.pdf", "values.json", "filled.pdf"))
    workspace.save("filled.pdf")


def judge_form(outcome: Outcome) -> None:
    expect_files(outcome.folder, "form.pdf", "filled.pdf")
    fields = json.loads(outcome.run("qpdf --json --json-key=acroform filled.pdf"))["acroform"]["fields"]
    values = {field["fullname"]: str(field["value"]).removeprefix("u:") for field in fields}
    expect(values == {name: answer for name, _, answer in FIELDS}, f"the form holds {values}")


def merge_and_extract(workspace: Workspace, folder: Path) -> None:
    write_pdf(folder / "cover.pdf", [text_at(72, 720, "Harbour fees for June")])
    write_table(folder / "fees.pdf")
    workspace.open(inputs=[folder / "cover.pdf", folder / "fees.pdf"])
    workspace.run('qpdf --empty --pages "$INPUTS"/cover.pdf "$INPUTS"/fees.pdf -- merged.pdf')
    workspace.write("extract.py", EXTRACT)
    workspace.run("python extract.py")
    expect_in(workspace.read_text("fees.csv"), "Berth")
    workspace.save("merged.pdf", "fees.csv", to=folder)


def judge_merge(outcome: Outcome) -> None:
    expect_files(outcome.folder, "cover.pdf", "fees.pdf", "merged.pdf", "fees.csv")
    expect_in(outcome.run("pdftotext -f 1 -l 1 merged.pdf -"), "Harbour fees for June")
    expect_in(outcome.run("pdftotext -f 2 -l 2 merged.pdf -"), "483.00")
    table = list(csv.reader((outcome.folder / "fees.csv").read_text().splitlines()))
    expect(table == TABLE, f"the table is {table}")


JOBS = [
    Job(
        "pdf-form",
        f"{ANTHROPIC}/pdf",
        fill_form,
        judge_form,
        python=["pypdf", "pdf2image"],
        programs=["pdfinfo", "pdftoppm", "qpdf"],
    ),
    Job(
        "pdf-table",
        f"{ANTHROPIC}/pdf",
        merge_and_extract,
        judge_merge,
        python=["pdfplumber"],
        programs=["pdftotext", "qpdf"],
    ),
]
