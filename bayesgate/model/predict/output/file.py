"""The output file of `predict`: CSV, JSON Lines or Parquet."""

import csv
import io
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from bayesgate.data.sources import ImageSource
from bayesgate.data.stores.addresses import refuse_url
from bayesgate.data.tables.writing import spreadsheet_cell
from bayesgate.errors import BayesGateError, OptionError
from bayesgate.model.predict.output import parquet
from bayesgate.model.predict.output.journal import Journal, beside
from bayesgate.model.predict.output.unwritten import Unwritten
from bayesgate.model.predict.rows import Prediction
from bayesgate.progress import announce
from bayesgate.types import Engine, PathLike, counted

_CSV, _LINES, _PARQUET = ".csv", ".jsonl", ".parquet"
_SECONDS_A_STEP = 1.0  # the most work that an interruption loses, beside a chunk's

Answerer = Callable[[Iterable[ImageSource]], Iterator[Prediction]]


class OutputFile:
    """`run` is equal for equal commands. Only such a one may go on with a file that exists."""

    def __init__(self, path: PathLike, run: str, engine: Engine | None) -> None:
        refuse_url(path)
        self._path, self._run, self._engine = Path(path).expanduser(), run, engine
        self._kind = self._path.suffix.lower()
        if self._kind not in (_CSV, _LINES, _PARQUET):
            raise OptionError(f"`output` must end in .csv, .jsonl or .parquet, and not {path}")
        if self._kind == _PARQUET:
            parquet.require()
        self.earlier = self.failed_earlier = 0  # images

    @property
    def is_csv(self) -> bool:
        return self._kind == _CSV

    def rows(
        self,
        sources: Iterable[ImageSource],
        answer: Answerer,
        columns: list[str],
        as_written: Callable[[Prediction], Mapping[str, object]],
    ) -> Iterator[Prediction]:
        """The rows of those `sources` that the file lacks, each once it is in the file."""
        growing = beside(self._path, "rows") if self._kind == _PARQUET else self._path
        try:
            with Journal.opened(self._path, growing, self._run) as journal:
                self.earlier, self.failed_earlier = journal.answered.total(), journal.failed
                if self.earlier:
                    announce(f"The output has {counted(self.earlier, 'row')} already.")
                unwritten = Unwritten(journal.answered, self._engine)
                lacking = unwritten.among(sources)
                columns, header = journal.columns or columns, journal.columns is None
                for step in _steps(answer(list(lacking) if isinstance(sources, list) else lacking)):
                    if step or header:
                        text = self._text([*map(as_written, step)], columns, header)
                        failed = sum(row["error"] is not None for row in step)
                        journal.add(text, [*map(unwritten.key_of, step)], failed, columns)
                    header = False
                    yield from step
                if self._kind == _PARQUET:
                    parquet.write(growing, self._path, columns)
                journal.finish()
        except OSError as error:
            raise BayesGateError(f"cannot write {self._path}: {error.strerror}") from error

    def _text(
        self, rows: Sequence[Mapping[str, object]], columns: list[str], header: bool
    ) -> bytes:
        if strange := [row for row in rows if row.keys() - set(columns)]:
            raise OptionError(
                f"{strange[0]['path']} has regions, for which the rows before it have no columns; "
                "say beforehand that some will come, with `every` or `boxes`"
            )
        lines = [{name: row.get(name) for name in columns} for row in rows]
        if not self.is_csv:
            return "".join(json.dumps(line) + "\n" for line in lines).encode()
        text = io.StringIO()
        cells = [*([columns] if header else []), *(line.values() for line in lines)]
        csv.writer(text).writerows(map(spreadsheet_cell, each) for each in cells)
        return text.getvalue().encode(errors="backslashreplace")


def _steps(rows: Iterator[Prediction]) -> Iterator[list[Prediction]]:
    """Rows come in bursts, so a step also ends once it holds so much work at the mean rate."""
    step: list[Prediction] = []
    first = start = time.monotonic()
    for count, row in enumerate(rows, 1):
        step.append(row)
        now = time.monotonic()
        if max(now - start, (now - first) * len(step) / count) >= _SECONDS_A_STEP:
            yield step
            step, start = [], time.monotonic()
    yield step
