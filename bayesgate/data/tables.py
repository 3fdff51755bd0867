"""Label tables, as spreadsheets save them."""

import csv
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bayesgate.errors import DataError

_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # Lines.
# The first name that a table has is used.
_COLUMN_NAMES = {
    "path": ("path", "filepath", "imagepath", "filename", "file", "image"),
    "label": ("label", "class", "category"),
    "group": ("group",),
}


class Row(NamedTuple):
    number: int  # As a spreadsheet counts: from 1, titles and blank rows included.
    path: str
    label: str
    group: str | None  # None when the table has no such column.


def is_table(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES + _WORKBOOK_SUFFIXES)


def read_rows(table: str, required: Sequence[str]) -> Iterator[Row]:
    """The rows below the header, lazily, with paths made relative to the table's folder."""
    if table.lower().endswith(_WORKBOOK_SUFFIXES):
        raise DataError(f"{table} is a workbook; save its sheet as CSV UTF-8")
    try:
        with Path(table).open(encoding="utf-8-sig", newline="") as lines:
            yield from _rows(lines, table, required)
    except UnicodeDecodeError as error:
        raise DataError(f"{table} is not UTF-8 text; save it as CSV UTF-8") from error
    except OSError as error:
        raise DataError(f"cannot read the table {table}: {error.strerror}") from error


def find_columns(header: Iterable[object]) -> dict[str, int]:
    """The position of the path, label and group columns, for those that the header has."""
    names = ["".join(filter(str.isalnum, str(cell).lower())) for cell in header]
    return {
        role: names.index(present[0])
        for role, accepted in _COLUMN_NAMES.items()
        if (present := [name for name in accepted if name in names])
    }


def _rows(lines: Iterator[str], table: str, required: Sequence[str]) -> Iterator[Row]:
    top = list(itertools.islice(lines, _HEADER_WITHIN))
    start, delimiter = _find_header(top, table, required)
    body = itertools.chain(top[start:], lines)
    records = _records(body, delimiter, table, start + 1)
    _, header = next(records)
    columns = find_columns(header)
    for role, position in columns.items():
        if [name.lower() for name in header].count(header[position].lower()) > 1:
            raise DataError(f"{table} has two {role} columns; rename one")
    folder = Path(table).parent
    for number, cells in records:
        if any(cells[len(header) :]):
            raise DataError(
                f"{table}, row {number}: more cells than the header has; "
                f"put quotes around a value that holds {delimiter!r}"
            )
        if cells == header:  # Tables that were joined end to end.
            continue
        cells += [""] * (len(header) - len(cells))
        row = {role: cells[position] for role, position in columns.items()}
        for role in required:
            if not row[role]:
                raise DataError(f"{table}, row {number}: the {role} is missing")
        label = row.get("label", "").replace("\N{NO-BREAK SPACE}", " ")
        yield Row(number, _locate(folder, row["path"]), label, row.get("group"))


def _records(
    lines: Iterable[str], delimiter: str, table: str, first: int
) -> Iterator[tuple[int, list[str]]]:
    """The number and trimmed cells of each row that is not blank."""
    number = first
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if any(cells := [cell.strip().rstrip("\0") for cell in cells]):
                yield number, cells
            number += 1
    except csv.Error as error:
        raise DataError(f"{table}, row {number}: check its quotes ({error})") from error


def _find_header(top: list[str], table: str, required: Sequence[str]) -> tuple[int, str]:
    """The first line, and its delimiter, that names the most columns, the required among them."""
    candidates = []
    for (index, line), delimiter in itertools.product(enumerate(top), _DELIMITERS):
        cells = line.split(delimiter)
        columns = find_columns(cells)
        if all(role in columns for role in required):
            candidates.append((-len(columns), index, -len(cells), _DELIMITERS.index(delimiter)))
    if not candidates:
        raise DataError(
            f"{table} has no header row with the column(s) {' and '.join(required)}; "
            f"add a first row such as: {','.join(required)}"
        )
    _, index, _, choice = min(candidates)
    return index, _DELIMITERS[choice]


def _locate(folder: Path, written: str) -> str:
    """The spelling that exists: Windows writes backslashes, and macOS decomposes accents."""
    slashed = written.replace("\\", "/")
    spellings = (written, slashed, *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD")))
    for spelling in dict.fromkeys(spellings):
        if os.path.lexists(path := folder / spelling):
            return str(path)
    return str(folder / slashed)
