"""What the tables that bayesgate writes share with its reader. Nothing here imports NumPy."""

import re

BASE_COLUMN = "relative_to"  # the folder that a row's path starts from
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_cell(text: str) -> str:
    """`text`, guarded so that no spreadsheet runs it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_cell(cell[1:]) == cell else cell
