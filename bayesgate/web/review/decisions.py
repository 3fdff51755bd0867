"""The table of decisions: a plain label table, which is whole on disk after every change."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from bayesgate.data.stores.addresses import is_url, refuse_url
from bayesgate.data.tables.cells import as_cell, from_cell
from bayesgate.errors import DataError
from bayesgate.storage.outputs import written
from bayesgate.types import PathLike
from bayesgate.web.review.notes import Notes, tag_of
from bayesgate.web.review.place_keys import parted, place_of_row, with_place

COLUMNS = ("path", "label", "guess", "action", "learned", "time")
LABELLED, RELABELLED, KEPT = "labelled", "relabelled", "kept"
SKIPPED, REMOVED = "skipped", "removed"
CHECKED = "checked"  # in older tables, for both `KEPT` and `RELABELLED`


@dataclass(frozen=True)
class Decision:
    """A row. Its `label` is empty where the image is to have none."""

    path: str  # from the table's folder, or absolute
    label: str
    guess: str  # what the model said, of an image that it had not learned
    action: str
    learned: str  # the model's label when the row was written, or last learned
    time: str
    others: Mapping[str, str] = field(default_factory=dict)  # columns that the user has added

    @cached_property
    def cells(self) -> str:
        """Kept, since every decision writes all rows."""
        return _line([getattr(self, column) for column in COLUMNS])

    def is_before(self, moment: datetime) -> bool:
        try:
            return datetime.fromisoformat(self.time).replace(tzinfo=UTC) < moment
        except ValueError:  # a spreadsheet has rewritten it
            return True


class DecisionTable:
    """`rows` go by `key_of` their image, oldest first. Callers take turns.

    `lost` are the rows that something else has deleted. `edition` counts the changes.
    """

    def __init__(self, path: PathLike) -> None:
        refuse_url(path)
        self.path = Path(os.path.realpath(Path(path).expanduser()))
        self.rows: Mapping[str, Decision] = {}
        self.lost: Mapping[str, Decision] = {}
        self.edition = 0
        self.tag = cache(lambda key: tag_of(self.path_for(key)))
        self._other_columns: list[str] = []
        self._seen: tuple[int, int, int] | None = None
        if self.path.suffix.lower() != ".csv":
            raise DataError(f"the table of decisions must be a .csv file, not {path}")
        self.refresh()
        self.notes = Notes(self._beside("notes"), table_exists=self._seen is not None)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps a second review off the table. A killed process leaves no claim."""
        lock = FileLock(self._beside("lock"), timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise DataError(f"another review is writing {self.path}; stop it first") from None
        except OSError as error:
            raise DataError(f"cannot write {self.path}: {error.strerror}") from error
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows it is open, and goes when it is released.
                self._beside("lock").unlink()
            lock.release()

    def path_for(self, key: str) -> str:
        """Relative where the image lies beside the table, so that both can move together."""
        inside = Path(key).is_relative_to(self.path.parent)
        return Path(key).relative_to(self.path.parent).as_posix() if inside else key

    def placed(self, key: str, row: Decision) -> Decision:
        """`row` as it stands for that image or region."""
        file, place = parted(key)
        return replace(row, path=self.path_for(file), others={**row.others, **place})

    def refresh(self) -> None:
        """Take up what a spreadsheet has saved meanwhile. A table that is gone is written anew."""
        try:
            if (status := self._status()) and status != self._seen:
                self._read(self.path.read_bytes().decode("utf-8-sig"))
                self._seen, self.edition = status, self.edition + 1
        except UnicodeDecodeError:
            raise DataError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from None
        except (OSError, UnicodeEncodeError, csv.Error) as error:
            cause = getattr(error, "strerror", error)
            raise DataError(f"cannot read {self.path}: {cause}") from error

    def change(self, changes: Mapping[str, Decision | None]) -> None:
        """Returns once the disk has it. On any failure, the file and `rows` are as before."""
        if changes:
            self._save(changes)
        if self._seen:
            self.notes.save()

    def _save(self, changes: Mapping[str, Decision | None]) -> None:
        rows = dict(self.rows)
        for key, new in changes.items():
            if new is None or (key in rows and rows[key].time != new.time):
                rows.pop(key, None)
            if new is not None:
                rows[key] = new
                self._other_columns += [n for n in new.others if n not in self._other_columns]
        added = (name for row in changes.values() if row for name in row.others)
        self._other_columns = list(dict.fromkeys([*self._other_columns, *added]))
        lines = [_line([*COLUMNS, *self._other_columns]), *map(self._whole_line, rows.values())]
        with written(self.path) as file:
            # With the mark, spreadsheets read it as UTF-8.
            file.write("\r\n".join([*lines, ""]).encode("utf-8-sig"))
        self.rows, self._seen, self.edition = rows, self._status(), self.edition + 1
        self.lost = {key: row for key, row in self.lost.items() if key not in changes}

    def _whole_line(self, row: Decision) -> str:
        others = (row.others.get(column, "") for column in self._other_columns)
        return row.cells + _line(["", *others], guard=False) if self._other_columns else row.cells

    def _read(self, text: str) -> None:
        if not text:
            return
        for delimiter in ",;\t":
            lines = io.StringIO(text, newline="")
            records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            names = [name.strip(' "') for name in text.splitlines()[0].split(delimiter)]
            if set(COLUMNS) <= set(map(str.lower, names)):
                break
        else:
            raise DataError(
                f"{self.path} exists and its first row lacks the columns {', '.join(COLUMNS)}, "
                "so it is kept; name another file with --decisions"
            )
        names = [name.strip() for name in next(records)]
        header = [name.lower() if name.lower() in COLUMNS else name for name in names]
        rows: dict[str, Decision] = {}
        for cells in (cells for cells in records if "".join(cells).strip()):
            if any(cells[len(header) :]) or len(set(header)) < len(header):
                raise csv.Error(f"each column needs a name of its own (line {records.line_num})")
            others = dict(zip(header, cells, strict=False))
            row = {column: from_cell(others.pop(column, "").strip()) for column in COLUMNS}
            row["label"] = unicodedata.normalize("NFC", row["label"])
            if not row["path"]:
                raise csv.Error(f"line {records.line_num} has no path")
            place = place_of_row(row["path"], others)
            path = row["path"] if is_url(row["path"]) else self.path.parent / row["path"]
            key = with_place(key_of(path), place)
            if key in rows and rows[key].label != row["label"]:
                raise csv.Error(f"line {records.line_num} gives {row['path']} a second label")
            rows[key] = Decision(**row, others=others)
        self.lost = {k: row for k, row in {**self.lost, **self.rows}.items() if k not in rows}
        self.rows, self._other_columns = rows, [name for name in header if name not in COLUMNS]

    def _status(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{suffix}")


def key_of(path: PathLike) -> str:
    """One spelling for a file, from whichever folder it was named. A link keeps its own name."""
    if is_url(path):
        return str(path)
    folder, name = os.path.split(path)
    return Path(os.path.realpath(folder), name).as_posix()


def _line(cells: Sequence[str], guard: bool = True) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([as_cell(c, values_too=True) for c in cells] if guard else cells)
    return line.getvalue().removesuffix("\r\n")
