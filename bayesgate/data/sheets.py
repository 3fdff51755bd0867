"""The rows of a text table or a workbook, as trimmed text."""

import contextlib
import csv
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from bayesgate.data.entries import MAX_MEMBER_BYTES
from bayesgate.data.failures import raise_if_shortage
from bayesgate.errors import BayesGateError, DataError, warn

if TYPE_CHECKING:
    from openpyxl.cell import Cell

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_OTHER_WORKBOOK_SUFFIXES = (".xls", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # Lines.


class Record(NamedTuple):
    number: int  # As a spreadsheet counts: from 1, titles and blank rows included.
    cells: list[str]


class Sheet(NamedTuple):
    titles: list[list[str]]  # the rows above the header
    records: Iterator[Record]  # those that are not blank, from the header on
    delimiter: str | None


# How well some cells would serve as the header: whether at all, and how many columns they name.
Judge: TypeAlias = Callable[[list[str]], tuple[bool, int]]


def is_table(path: str) -> bool:
    return path.lower().endswith(_TEXT_SUFFIXES + _WORKBOOK_SUFFIXES + _OTHER_WORKBOOK_SUFFIXES)


@contextlib.contextmanager
def open_sheet(table: str, encoding: str | None, judge: Judge) -> Iterator[Sheet]:
    if table.lower().endswith(_OTHER_WORKBOOK_SUFFIXES):
        raise DataError(f"{table} is a workbook of another kind; save it as .xlsx or CSV UTF-8")
    try:
        if table.lower().endswith(_WORKBOOK_SUFFIXES):
            yield _workbook_sheet(table, judge)
        else:
            with Path(table).open(encoding=encoding or "utf-8", newline="") as lines:
                # Each of several joined exports may begin with a byte-order mark.
                yield _text_sheet((line.lstrip("\ufeff") for line in lines), table, judge)
    except UnicodeError as error:
        raise DataError(
            f"{table} is not {encoding or 'UTF-8'} text; save it as CSV UTF-8, or name its "
            "encoding: Excel writes --encoding cp1252 in the West, or --encoding utf-16"
        ) from error
    except OSError as error:
        raise_if_shortage(error)
        raise DataError(f"cannot read the table {table}: {error.strerror}") from error


def _text_sheet(lines: Iterator[str], table: str, judge: Judge) -> Sheet:
    top = list(itertools.islice(lines, _HEADER_WITHIN))
    if top and top[0].count("\0") > len(top[0]) // 3:
        raise UnicodeError  # UTF-16 without a byte-order mark is valid UTF-8.
    readings = {each: [_loosely(line, each) for line in top] for each in _DELIMITERS}
    ranks = {each: _best_row(rows, judge) for each, rows in readings.items()}
    delimiter = max(ranks, key=lambda each: ranks[each][0])
    start = ranks[delimiter][1]
    records = _records(itertools.chain(top[start:], lines), delimiter, table, start + 1)
    return Sheet(readings[delimiter][:start], records, delimiter)


def _best_row(rows: list[list[str]], judge: Judge) -> tuple[tuple[int, ...], int]:
    """The first row that names the most columns; or, if none does, the first of the widest."""

    def rank(index: int) -> tuple[int, ...]:
        serves, named = judge(rows[index])
        width = sum(map(bool, rows[index]))
        return (1, named, -index, width) if serves else (0, width > 1, named, width, -index)

    return max(((rank(index), index) for index in range(len(rows))), default=((0,), 0))


def _loosely(line: str, delimiter: str) -> list[str]:
    try:
        return _trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
    except csv.Error:
        return []


def _records(lines: Iterable[str], delimiter: str, table: str, number: int) -> Iterator[Record]:
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if any(cells := _trimmed(cells)):
                yield Record(number, cells)
            number += 1
    except csv.Error as error:
        raise DataError(f"{table}, row {number}: check its quotes ({error})") from error


def _trimmed(cells: Iterable[str]) -> list[str]:
    return [cell.strip().rstrip("\0\x1a") for cell in cells]  # DOS's copy ends a file with ^Z.


def _workbook_sheet(table: str, judge: Judge) -> Sheet:
    sheets = _workbook(table)
    ranks = {name: _best_row(rows[:_HEADER_WITHIN], judge) for name, rows in sheets.items()}
    serving = [name for name, (rank, _) in ranks.items() if rank[0]]
    name = serving[0] if serving else max(ranks, key=lambda name: ranks[name][0])
    if serving[1:]:
        warn(
            f"read the sheet {name!r} of {table}, and left out {', '.join(map(repr, serving[1:]))}"
        )
    rows, start = sheets[name], ranks[name][1]
    records = (Record(n, cells) for n, cells in enumerate(rows[start:], start + 1) if any(cells))
    return Sheet(rows[:start], records, None)


def _workbook(table: str) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        with Path(table).open("rb") as file:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_MEMBER_BYTES:
                raise DataError(
                    f"{table} unpacks to more than the limit of {MAX_MEMBER_BYTES // 10**6} MB; "
                    "save its sheet as CSV UTF-8"
                )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {}
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state them wrongly.
                sheets[sheet.title] = [_trimmed(map(_text, row)) for row in sheet.iter_rows()]
            return sheets or {"": []}
    except (BayesGateError, OSError, MemoryError):
        raise
    except Exception as error:  # openpyxl fails on damaged files with exceptions of every type.
        raise DataError(f"the workbook {table} is damaged or has a password ({error})") from error


def _text(cell: "Cell") -> str:
    """As the spreadsheet shows it, for what may be an id or a label."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format or "") else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value)
