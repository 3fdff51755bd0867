"""From files to their regions: a clip's frames, and a large image's tiles."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from bayesgate.data.image_source import ImageSource, UnreadableSource, is_clip
from bayesgate.data.keywords import Listing
from bayesgate.data.regions.cutting import DEFAULT_SECONDS
from bayesgate.data.regions.places import TILE_COLUMNS, TIME_COLUMN
from bayesgate.data.regions.region import FilePart, Region, Void
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.regions.tiles import Grid
from bayesgate.data.regions.undivided import (
    Findings,
    Undivided,
    all_regions,
    numbered_regions,
    regions_of,
)
from bayesgate.errors import ImageError, warn
from bayesgate.runtime import cluster_map

_LEAST_TILES = 2  # along an image, or it is one of the tiles that a model has learned


def divided(sources: Iterable[ImageSource]) -> Iterator[ImageSource]:
    """For a cluster, files stay undivided."""
    if cluster_map.get():
        return chain.from_iterable([each] if each.path else regions_of(each) for each in sources)
    return all_regions(sources)


def divide_ahead(sources: Iterable[ImageSource]) -> None:
    """Where a cluster must tell the regions before its work, at the price of a second read."""

    def findings(own: list[ImageSource]) -> Findings:
        return Findings.of(own, numbered_regions(own))

    by_file: dict[ImageSource, list[ImageSource]] = {}
    for source in (each for each in sources if isinstance(each, Undivided)):
        by_file.setdefault(source.whole, []).append(source)
    if by_file and (run := cluster_map.get()):
        for own, found in zip(by_file.values(), run(findings, [*by_file.values()]), strict=True):
            found.settle(own)


def to_divide(source: ImageSource, listing: Listing, unasked: bool) -> ImageSource:
    """`unasked`, a model that has learned tiles cuts large images into such."""
    cutting = listing.cutting
    if isinstance(source, FilePart | UnreadableSource):
        return source
    if is_clip(source.path) and cutting.asks_for_tiles:
        reason = "a clip's frames are not cut into tiles; give it without `tiles`"
        return UnreadableSource(reason, source.path)
    if is_clip(source.path):
        return Undivided(SharedFile(source), partial(_or_error, _frames, listing), [TIME_COLUMN])
    if cutting.asks_for_tiles or (unasked and source.path and any(cutting.learned)):
        return Undivided(SharedFile(source), partial(_or_error, _tiles, listing), TILE_COLUMNS)
    return source


def _or_error(
    find: Callable[[SharedFile, Listing], Iterator[ImageSource]], listing: Listing, file: SharedFile
) -> Iterator[ImageSource]:
    try:
        yield from find(file, listing)
    except ImageError as error:
        yield UnreadableSource(str(error), file.source.path)


def _frames(file: SharedFile, listing: Listing) -> Iterator[ImageSource]:
    timeline = file.timeline()
    for time in timeline.sampled(listing.cutting.every or DEFAULT_SECONDS):
        yield Region(file, time=time, swept=True)
    if timeline.broken_off:
        yield Void(timeline.ending, file)


def _tiles(file: SharedFile, listing: Listing) -> Iterator[ImageSource]:
    if not (listing.cutting.asks_for_tiles or _is_large(file, listing)):
        yield file.source
        return
    grid, tile = Grid.over(file, listing.cutting, listing.reading), None
    for row in grid.rows():
        for tile in grid.filled(row, listing.reading):
            yield tile
    if tile is None:
        warn(f"every tile of {file.source.path or 'an image'} is empty")


def _is_large(file: SharedFile, listing: Listing) -> bool:
    """A model that has learned whole images too cuts only what is plainly a slide or a map."""
    header, learned = file.header(listing.reading), listing.cutting.learned
    if not (all(learned) or header.in_parts or header.mpp):
        return False
    for tiling in filter(None, learned):
        scale = header.mpp / tiling.mpp if header.mpp and tiling.mpp else tiling.scale
        if max(header.size) * scale >= _LEAST_TILES * tiling.size:
            return True
    return False
