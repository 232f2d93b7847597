"""Usage: clean.py EXPORT.csv CLEAN.json. Fields are split by commas, or by semicolons with decimal commas."""

import csv
import json
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

source, target = sys.argv[1:]
lines = Path(source).read_text(encoding="utf-8-sig").splitlines()
has_semicolons = ";" in lines[0]
expenses: list[dict[str, str]] = []
rows = csv.DictReader(lines, delimiter=";" if has_semicolons else ",")
for row in rows:
    try:
        amount = Decimal(row["amount"].replace(",", ".") if has_semicolons else row["amount"])
        month = date.fromisoformat(row["date"]).strftime("%Y-%m")
        expenses.append({"month": month, "category": row["category"].strip().title(), "amount": str(amount)})
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
        sys.exit(f"{source}, line {rows.line_num}: expected a date like 2026-01-31, a category and an amount")
Path(target).write_text(json.dumps(expenses), encoding="utf-8")
print(f"cleaned {len(expenses)} expenses")
