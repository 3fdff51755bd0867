"""One call of `predict`, from its keywords to its rows."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from bayesgate.data.keywords import SourceKeywords
from bayesgate.data.regions.undivided import all_regions
from bayesgate.data.sources import ImageSource
from bayesgate.data.stores.addresses import url_in
from bayesgate.data.tables.cells import PREDICTED_COLUMN
from bayesgate.distributed.engine import checked_engine, use_engine
from bayesgate.errors import Option, OptionError
from bayesgate.model.destinations import sources_to_sort
from bayesgate.model.handle import Handle
from bayesgate.model.keywords import PredictKeywords
from bayesgate.model.predict.answering import rows_of, sorting
from bayesgate.model.predict.asking import asking
from bayesgate.model.predict.deciding import Batch, Situation
from bayesgate.model.predict.output.file import OutputFile
from bayesgate.model.predict.region_outputs import RegionOutputs
from bayesgate.model.predict.rows import Prediction, as_table
from bayesgate.storage.outputs import check_output
from bayesgate.types import ImageInput

if TYPE_CHECKING:
    import pandas as pd

_OF_ROWS = ("top_k", "coverage", "each_class")
_OF_SITUATION = ("only", "priors", "taxonomy", "site", "min_confidence", "encoding")
_OF_REGIONS = ("per_file", "maps", "coco", "megadetector")
_OF_COMPUTING = {"output", "cache", "engine"}  # They change no row.
_OWN = PredictKeywords.__annotations__.keys() - SourceKeywords.__annotations__.keys()


class Run:
    """It checks what it is asked when it is made. With `listing`, it then lists the images."""

    def __init__(
        self, handle: Handle, images: ImageInput, keywords: PredictKeywords, listing: bool
    ) -> None:
        given: Mapping[str, Any] = keywords

        def chosen(names: Iterable[str]) -> dict[str, Any]:
            return {name: given[name] for name in names if name in given}

        self._handle, self._asking, state = handle, asking(handle.state), handle.state
        self._cache, self._report = given.get("cache"), given.get("report")
        self._engine = checked_engine(given.get("engine"))
        if self._report is not None:
            check_output(self._report, "page")
        reading = cast(SourceKeywords, chosen(given.keys() - _OWN))
        self._batch = Batch(state, Situation(**chosen(_OF_SITUATION)))
        maker = self._asking.row_maker(self._batch, given.get("task"), **chosen(_OF_ROWS))
        self._regions = RegionOutputs(state, images, reading, **chosen(_OF_REGIONS))
        self._per_file = given.get("per_file")
        self.output = None if given.get("output") is None else self._output_file(images, given)
        into = given.get("sort_into")
        with use_engine(self._engine):
            sources = sources_to_sort(state, images, into, **reading)
            self._sources = list(sources) if listing or self._report is not None else sources
        self._maker = sorting(maker, state, into, given.get("min_confidence"))
        self.answered = self.failed = 0

    def rows(self) -> Iterator[dict[str, Any]]:
        """As they are ready, unless a report needs them all."""
        answers: Iterable[Prediction] = self._answers()
        if self._report is not None:
            self._table(answers := list(answers))
        return self._regions.rows(answers, self._sources)

    def table(self) -> "pd.DataFrame":
        table = self._table(rows := list(self._answers()))
        table = self._regions.table(table, rows, list(all_regions(self._sources)))
        return (
            table
            if self._per_file
            else table.assign(**{PREDICTED_COLUMN: table[self._asking.answer]})
        )

    def with_predicted(self, row: Mapping[str, object]) -> Mapping[str, object]:
        return {**row, PREDICTED_COLUMN: row[self._asking.answer]}

    def _table(self, rows: list[Prediction]) -> "pd.DataFrame":
        table = as_table(rows, self._maker.columns)
        table.attrs.update(priors=self._batch.census, drift=self._batch.watch.drift())
        if self._report is not None:
            sources = list(all_regions(self._sources))
            self._asking.write_answers(self._report, table, sources, self._handle)
        return table

    def _answers(self) -> Iterator[Prediction]:
        def answer(sources: Iterable[ImageSource]) -> Iterator[Prediction]:
            with use_engine(self._engine):
                return rows_of(self._batch, self._maker, sources, self._cache)

        if (output := self.output) is None:
            rows = answer(self._sources)
        else:
            repeated = [PREDICTED_COLUMN] if output.is_csv else []
            columns = [*self._maker.columns, *self._regions.places(self._sources), *repeated]
            rows = output.rows(
                self._sources, answer, columns, self.with_predicted if repeated else dict
            )
        for row in self._batch.concluded(rows):
            self.failed += row["error"] is not None
            self.answered += row["error"] is None
            yield row

    def _output_file(self, images: ImageInput, given: Mapping[str, Any]) -> OutputFile:
        of_all_rows = [Option(name) for name in ("report", *_OF_REGIONS) if given.get(name)]
        if self._batch.situation.estimates:
            of_all_rows.append(Option("priors", given["priors"]))
        if of_all_rows:
            raise OptionError(
                f"{of_all_rows[0]} needs all the rows of one run, and `output` may take several; "
                "leave one of them out"
            )
        state, inputs = self._handle.state, images if isinstance(images, list | tuple) else [images]
        paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
        decider, tables = self._batch.decider, {"only", "priors", "taxonomy"}
        asked = {name: given[name] for name in sorted(given.keys() - _OF_COMPUTING - tables)}
        command = (
            state.snapshot.manifest.serialise(),
            state.learner.options.model_dump_json(),
            [url_in(path) or os.path.abspath(path) for path in paths],  # noqa: PTH100
            {n: str(v) for n, v in asked.items() if v is not None and v is not False},
            # What the tables say, since a file may be edited between two runs.
            [
                each if each is None else each.tolist()
                for each in (decider.possible, decider.shares)
            ],
            decider.taxonomy and decider.taxonomy.parents,
        )
        return OutputFile(
            given["output"], hashlib.sha256(ascii(command).encode()).hexdigest(), self._engine
        )
