"""Keeps the lists in docs/operators.md true. Run this file to rewrite them."""

import json
import subprocess
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/operators.md"
MARK = "<!-- The rest is written by tests/operators/test_page.py. -->\n"


def current_page():
    listed = subprocess.run([ROOT / "weft", "ops", "--json"], stdout=subprocess.PIPE, text=True, check=True)
    operators = json.loads(listed.stdout)
    page = PAGE.read_text().partition(MARK)[0] + MARK
    for domain in sorted({operator["domain"] for operator in operators}):
        rows = [operator for operator in operators if operator["domain"] == domain]
        names = ", ".join(row["name"] + (f" ({row['since']})" if row["since"] > 1 else "") for row in rows)
        page += f"\n## {domain or 'ai.onnx'}: {len(rows)} operators\n\n{textwrap.fill(names, 120)}\n"
    return page


def test_the_page_lists_the_supported_operators():
    assert PAGE.read_text() == current_page(), "run tests/operators/test_page.py with Python"


if __name__ == "__main__":
    PAGE.write_text(current_page())
