# SPDX-License-Identifier: GPL-2.0
"""The manual's table of what `why` finds on which kernel, driver and privilege."""

from pathlib import Path

from lib.why import Json

MANUAL = Path("/usr/local/selftests/coverage.rst")
NOTHING, SAME, ABSENT = "-", "yes", "n/a"


def _rows() -> dict[str, dict[str, str]]:
    lines = [line for line in MANUAL.read_text().splitlines() if " | " in line]
    heading, *rows = ([cell.strip() for cell in line.split("|")] for line in lines)
    return {row[0]: dict(zip(heading, row, strict=True)) for row in rows}


TABLE = _rows()


def column(name: str) -> dict[str, str]:
    """For each fault that has an entry there, the root cause, NOTHING or ABSENT."""
    cells = {fault: row[name] for fault, row in TABLE.items() if row[name]}
    return {fault: TABLE[fault]["ours"] if cell == SAME else cell for fault, cell in cells.items()}


def entry(diagnosis: Json) -> str:
    """What the table would have for a diagnosis."""
    return " ".join(sorted({finding["cause"] for finding in diagnosis["findings"]})) or NOTHING
