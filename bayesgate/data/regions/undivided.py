"""Regions that only opening their file tells. On a cluster, the worker that reads them opens it."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn

from bayesgate.data.image_source import ImageSource
from bayesgate.data.reading import Reading
from bayesgate.data.regions.places import Place
from bayesgate.data.regions.region import FilePart, Region
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.stores.driver import ahead

_BYTES_A_REGION = 2**18  # between a tile's 16 kB, and the megabytes of a photo that stays whole
_REGIONS_OF_UNKNOWN_SIZE = 16


class Undivided(FilePart):
    """A box as it is `written`, or else any number of a file's tiles or frames.

    `columns` are those that its regions' places may have.
    """

    __slots__ = ("_columns", "_find", "found", "written")

    def __init__(
        self,
        file: SharedFile,
        find: Callable[[SharedFile], Iterable[ImageSource]],
        columns: Sequence[str],
        written: str | None = None,
    ) -> None:
        super().__init__(file)
        self._find, self._columns, self.written = find, columns, written
        self.found: list[ImageSource] | None = None

    @property
    def place(self) -> Place:
        return dict.fromkeys(self._columns, math.nan)

    @property
    def name(self) -> str | None:
        return f"{self.path} [{self.written}]" if self.path and self.written else self.path

    def digest(self) -> NoReturn:
        raise TypeError("take its regions first")

    def read(self, reading: Reading) -> NoReturn:
        raise TypeError("take its regions first")

    def regions(self) -> Iterable[ImageSource]:
        return self._find(self.file) if self.found is None else self.found


def regions_of(source: ImageSource) -> Iterable[ImageSource]:
    """The source itself, where there is nothing to divide."""
    return source.regions() if isinstance(source, Undivided) else [source]


def numbered_regions(sources: Iterable[ImageSource]) -> Iterator[tuple[int, ImageSource]]:
    """Each with the position of its source. Files that must be opened are fetched ahead."""

    def waits(source: ImageSource) -> bool:
        return isinstance(source, Undivided) and source.found is None and source.is_remote

    def fetched(source: ImageSource) -> ImageSource:
        if isinstance(source, Undivided) and waits(source):
            source.file.fetch_if_small()
        return source

    for row, source in enumerate(ahead(fetched, sources, waits)):
        yield from ((row, region) for region in regions_of(source))


def all_regions(sources: Iterable[ImageSource]) -> Iterator[ImageSource]:
    return (region for _, region in numbered_regions(sources))


def any_undivided(sources: Iterable[ImageSource]) -> bool:
    return any(isinstance(source, Undivided) for source in sources)


def is_one_image(source: ImageSource) -> bool:
    return not isinstance(source, Undivided) or source.written is not None


def likely_regions(source: ImageSource) -> int:
    """A guess, for dividing work evenly."""
    if is_one_image(source):
        return 1
    size = source.whole.stated_size
    return _REGIONS_OF_UNKNOWN_SIZE if size is None else size // _BYTES_A_REGION + 1


class Findings(NamedTuple):
    """What a worker tells of its share's undivided sources, by their positions."""

    regions: dict[int, list[ImageSource | None]]  # without their file; None is all of it
    digests: dict[int, str]  # of those files that it has hashed

    @classmethod
    def of(
        cls, share: Sequence[ImageSource], found: Iterable[tuple[int, ImageSource]]
    ) -> "Findings":
        files = {row: each.file for row, each in enumerate(share) if isinstance(each, Undivided)}
        regions: dict[int, list[ImageSource | None]] = {row: [] for row in files}
        for row, region in found:
            if row in files:
                regions[row].append(None if region is files[row].source else _in(None, region))
        digests = {row: file.known_digest for row, file in files.items() if file.known_digest}
        return cls(regions, digests)

    def settle(self, share: Sequence[ImageSource]) -> None:
        """Afterwards this process has the regions of its own `share`, and has opened no file."""
        for row, regions in self.regions.items():
            source = share[row]
            assert isinstance(source, Undivided)
            source.found = [_in(source.file, each) if each else source.whole for each in regions]
            if row in self.digests:
                source.file.take_digest(self.digests[row])


def _in(file: SharedFile | None, region: ImageSource) -> ImageSource:
    if isinstance(region, Region):
        region = copy.copy(region)
        region.file = file  # type: ignore[assignment]
    return region
