"""Builds a Markdown report, with a bar chart, from cleaned expenses."""

import json
import struct
import zlib
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

Expense = dict[str, str]

CHART_WIDTH = 480
BAR_HEIGHT = 24
BAR, BACKGROUND = bytes([47, 111, 176]), bytes([255, 255, 255])


def load(path: str) -> list[Expense]:
    """Reads what clean.py wrote."""
    expenses: list[Expense] = json.loads(Path(path).read_text(encoding="utf-8"))
    return expenses


class Report:
    """Tables of totals. The chart shows the first."""

    def __init__(self, title: str) -> None:
        self.lines = [f"# {title}"]
        self.charted: list[Decimal] = []

    def add_totals(self, expenses: list[Expense], by: str = "category") -> None:
        """Adds a table with a row for each `category` or `month`, largest first."""
        totals: defaultdict[str, Decimal] = defaultdict(Decimal)
        for expense in expenses:
            totals[expense[by]] += Decimal(expense["amount"])
        rows = sorted(totals.items(), key=lambda row: -row[1])
        self.lines += ["", f"| {by.title()} | Total |", "|---|--:|"]
        self.lines += [f"| {name} | {total:.2f} |" for name, total in rows]
        self.charted = self.charted or [total for _, total in rows]

    def save(self, path: str) -> None:
        """Writes the report, and its chart beside it."""
        chart = Path(path).with_suffix(".png")
        chart.write_bytes(bar_chart(self.charted))
        lines = [*self.lines, "", f"![The first table's rows as bars]({chart.name})", ""]
        Path(path).write_text("\n".join(lines), encoding="utf-8")


def bar_chart(values: list[Decimal]) -> bytes:
    """A PNG with one horizontal bar for each value."""
    rows = [BACKGROUND * CHART_WIDTH]
    for value in values:
        length = int(CHART_WIDTH * value / max(values)) if value > 0 else 0
        rows += [BAR * length + BACKGROUND * (CHART_WIDTH - length)] * BAR_HEIGHT + [rows[0]] * (BAR_HEIGHT // 3)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", CHART_WIDTH, len(rows), 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
