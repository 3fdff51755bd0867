"""The images in a Parquet file's cells, at paths such as `train.parquet/image/17-cat.jpg`.

That is the column, the row from 0, and the name that the cell may have. A row group's images are
unpacked together, a few at a time, into a temporary copy.
"""

import bisect
import contextlib
import io
import itertools
import re
import struct
import threading
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache, cached

from bayesgate.data.failures import raise_if_shortage
from bayesgate.data.formats.lfs import LFS_POINTER, START, is_lfs_pointer
from bayesgate.data.image_source import EncodedSource, ImageSource
from bayesgate.data.stores.copies import Ranges
from bayesgate.data.stores.fetched import Container, FetchedSource
from bayesgate.errors import DataError, ImageError

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow.parquet import FileMetaData, ParquetFile

PARQUET_SUFFIX = ".parquet"
_CELL = re.compile(r"(.+)/(\d{1,18})(-[^/]*)?", re.DOTALL)
_BUFFER_BYTES = 2**24
_IMAGES_A_BATCH = 16
_FOOTERS_KEPT = 8
_OFFSET = struct.Struct("<q")


@contextlib.contextmanager
def parquet_in(container: Container) -> Iterator["ParquetFile"]:
    """Reading it takes a request for each column of a row group, and little memory."""
    source = container.source
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError as error:
        raise DataError(
            f"cannot read {source.path}: Parquet needs an extra: pip install 'bayesgate[parquet]'"
        ) from error
    try:
        file = Ranges(source.part, source.size())
        yield parquet.ParquetFile(
            file, metadata=_footer(container), buffer_size=_BUFFER_BYTES, pre_buffer=False
        )
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise_if_shortage(error)
        if is_lfs_pointer(source.part(0, min(START, source.size()))):
            raise DataError(f"{source.path} is {LFS_POINTER}") from error
        reason = " ".join(str(error).split())
        raise ImageError(f"{source.path} is damaged, or no Parquet file ({reason})") from error


@cached(LRUCache(_FOOTERS_KEPT), lambda of: (of.source.path, of.version), threading.Lock())
def _footer(container: Container) -> "FileMetaData":
    from pyarrow import parquet

    return parquet.read_metadata(Ranges(container.source.part, container.source.size()))


def bytes_in(field: "pa.Field") -> str | None:
    """The column of a field's bytes. Hugging Face keeps them in a struct, beside a path."""
    import pyarrow as pa

    if pa.types.is_struct(field.type):
        inner = next((each for each in field.type if each.name == "bytes"), None)
        return f"{field.name}.bytes" if inner and bytes_in(inner) else None
    is_binary = field.type in (pa.binary(), pa.large_binary(), pa.binary_view())
    return field.name if is_binary or pa.types.is_fixed_size_binary(field.type) else None


def values_in(file: "ParquetFile", column: str, group: int, batch: int) -> Iterator[Any]:
    """Of a plain column, or of one field of a struct."""
    for rows in file.iter_batches(batch, [group], [column], use_threads=False):
        for value in rows.column(0).to_pylist():
            yield next(iter(value.values())) if isinstance(value, dict) else value


class _RowGroup(FetchedSource):
    """One column's cells end to end, and then where each begins, from the last to the first."""

    __slots__ = ("_column", "_container", "_number")

    def __init__(self, container: Container, column: str, number: int) -> None:
        super().__init__(container.source.path)
        self._container, self._column, self._number = container, column, number

    @property
    def is_remote(self) -> bool:
        return self._container.source.is_remote

    @property
    def version(self) -> Hashable:
        return self._container.version, self._column, self._number

    def chunks(self) -> Iterator[bytes]:
        starts = [0]
        with parquet_in(self._container) as file:
            for content in values_in(file, self._column, self._number, _IMAGES_A_BATCH):
                starts.append(starts[-1] + len(content or b""))
                yield content or b""
        yield b"".join(map(_OFFSET.pack, reversed(starts)))

    def cell(self, row: int) -> bytes:
        copy = self.copy()
        at = copy.size - _OFFSET.size * (row + 2)
        (stop,), (start,) = _OFFSET.iter_unpack(copy.part(at, at + 2 * _OFFSET.size))
        return copy.part(start, stop)


class _Cell(EncodedSource):
    __slots__ = ("_group", "_row")

    def __init__(self, path: str, group: _RowGroup, row: int) -> None:
        super().__init__(path)
        self._group, self._row = group, row

    @property
    def is_remote(self) -> bool:
        return self._group.is_remote

    def file(self) -> io.BytesIO:
        if not (content := self._group.cell(self._row)):
            raise ImageError("the row has no image")
        return io.BytesIO(content)

    def pinned(self) -> ImageSource:
        self._group.copy()
        return self

    @property
    def may_name_patient(self) -> bool:
        """Most cells have no name, and asking each would unpack the whole file."""
        return str(self.path).lower().endswith((".dcm", ".dicom"))


class ParquetImages:
    """Only its cells can be named. The file itself is read as a table."""

    def __init__(self, container: Container) -> None:
        self.container = container
        self.path, self.is_remote = str(container.source.path), container.source.is_remote
        with parquet_in(container) as file:
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            columns = {field.name: bytes_in(field) for field in file.schema_arrow}
        self.starts = [0, *itertools.accumulate(sizes)]
        self._groups = {
            title: [_RowGroup(container, column, number) for number in range(len(sizes))]
            for title, column in columns.items()
            if column
        }

    def path_of(self, title: str, row: int, name: str | None) -> str:
        name = (name or "").replace("\\", "/").rpartition("/")[2].strip()
        return f"{self.path}/{title}/{row}{f'-{name}' if name else ''}"

    def is_folder(self, path: str) -> bool | None:
        cell = path.startswith(f"{self.path}/") and _CELL.fullmatch(path, len(self.path) + 1)
        return (
            False if cell and cell[1] in self._groups and int(cell[2]) < self.starts[-1] else None
        )

    def names(self, path: str) -> Iterable[tuple[str, bool]]:
        return ()

    def source(self, path: str) -> EncodedSource:
        cell = _CELL.fullmatch(path, len(self.path) + 1)
        assert cell is not None
        group = bisect.bisect_right(self.starts, row := int(cell[2])) - 1
        return _Cell(path, self._groups[cell[1]][group], row - self.starts[group])

    def version(self, path: str) -> Hashable:
        return self.container.version
