"""Summarises each column of a CSV file as a Markdown table."""

import argparse
import csv
import math
import sys
from collections import Counter
from pathlib import Path


def as_numbers(values: Counter[str]) -> list[tuple[float, int]]:
    """Each value with its count, or nothing unless all of them are numbers."""
    try:
        numbers = [(float(value), count) for value, count in values.items()]
    except ValueError:
        return []
    return numbers if all(math.isfinite(number) for number, _ in numbers) else []


def describe(name: str, values: Counter[str], rows: int) -> list[str]:
    filled = sum(values.values())
    if numbers := as_numbers(values):
        mean = sum(number * count for number, count in numbers) / filled
        kind, summary = "number", f"{min(numbers)[0]:.15g} to {max(numbers)[0]:.15g}, mean {mean:.6g}"
    else:
        kind, summary = "text", ", ".join(f"{value} ({count})" for value, count in values.most_common(3))
    return [name, kind if values else "empty", str(rows - filled), str(len(values)), summary]


def markdown(rows: list[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(len(row[column]) for row in cells) for column in range(len(cells[0]))]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells)


def profile(path: Path, delimiter: str) -> str:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter)
        header = next(filter(any, reader), [])
        if len(header) == 1 and any(other in header[0] for other in ";\t"):
            raise ValueError("the columns have another separator; name it with --delimiter")
        columns: list[Counter[str]] = [Counter() for _ in header]
        rows = 0
        for row in filter(any, reader):
            if any(row[len(header) :]):
                raise ValueError(f"line {reader.line_num} has more cells than the header")
            rows += 1
            for values, cell in zip(columns, map(str.strip, row), strict=False):
                if cell:
                    values[cell] += 1
    table = [describe(name, values, rows) for name, values in zip(header, columns, strict=True)]
    return f"{path.name}: {rows} rows\n\n" + markdown([["column", "kind", "gaps", "distinct", "summary"], *table])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--delimiter", default=",")
    arguments = parser.parse_args()
    try:
        report = profile(arguments.file, arguments.delimiter)
    except (OSError, ValueError, TypeError, csv.Error) as cause:
        sys.exit(f"cannot profile {arguments.file}: {cause}")
    print(report, end="")
    Path("output").mkdir(exist_ok=True)
    Path("output/profile.md").write_text(report, encoding="utf-8")


if __name__ == "__main__":
    main()
