"""Usage: check.py REPORT.md CLEAN.json. Fails unless each table of the report adds up to the data's total."""

import json
import re
import sys
from decimal import Decimal
from pathlib import Path

report, data = (Path(path).read_text(encoding="utf-8") for path in sys.argv[1:])
expected = sum(Decimal(expense["amount"]) for expense in json.loads(data))
tables = report.split("|---|")[1:]
totals = [sum(map(Decimal, re.findall(r"\| (-?[\d.]+) \|$", table, re.MULTILINE))) for table in tables]
if not totals or any(total != expected for total in totals):
    sys.exit(f"the tables add up to {', '.join(map(str, totals)) or 'nothing'}, and the data to {expected}")
print(f"every table adds up to {expected}")
