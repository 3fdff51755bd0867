"""A box, a tile or a frame as an image of its own."""

import contextlib
import hashlib
from dataclasses import replace

from PIL import Image, ImageDraw

from bayesgate.data.image_source import ImageSource
from bayesgate.data.picture import Picture
from bayesgate.data.reading import Reading
from bayesgate.data.regions.cutting import Tiling
from bayesgate.data.regions.places import TILE_COLUMN, TIME_COLUMN, Place, Rectangle
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.errors import ImageError

# The digits that a region's digest has from its file's, by which a ledger finds a file's regions.
FILE_MARK = slice(16, 32)
_SHOWN_SIDE = 1200
_OUTLINES = (("black", 4), ("#ffe600", 2))


class FilePart(ImageSource):
    """It shares its file with the other parts."""

    __slots__ = ("file",)

    def __init__(self, file: SharedFile) -> None:
        super().__init__(file.source.path)
        self.file = file

    @property
    def whole(self) -> ImageSource:
        return self.file.source

    @property
    def is_remote(self) -> bool:
        return self.file.source.is_remote


class Region(FilePart):
    """With a `tiling`, the rectangle is a tile; without, a box, which is read with no margin."""

    __slots__ = ("rectangle", "swept", "tiling", "time")

    def __init__(
        self,
        file: SharedFile,
        rectangle: Rectangle | None = None,
        time: float | None = None,
        tiling: Tiling | None = None,
        swept: bool = False,
    ) -> None:
        super().__init__(file)
        self.rectangle, self.time = rectangle, time
        self.tiling, self.swept = tiling, swept

    @property
    def place(self) -> Place:
        return {
            **(self.rectangle._asdict() if self.rectangle else {}),
            **({} if self.time is None else {TIME_COLUMN: self.time}),
            **({TILE_COLUMN: self.tiling.size} if self.tiling else {}),
        }

    def pinned(self) -> ImageSource:
        """The regions of a remote file share its temporary copy."""
        self.file.fetch()
        return self

    def kept_open(self) -> contextlib.AbstractContextManager[None]:
        return self.file.kept_open()

    def digest(self) -> str:
        of_file = self.file.digest()
        own = hashlib.sha256(f"{of_file}{sorted(self.place.items())}".encode()).hexdigest()
        return own[: FILE_MARK.start] + of_file[FILE_MARK] + own[FILE_MARK.stop :]

    def read(self, reading: Reading) -> Picture:
        with self.file.canvas(reading, self.time) as canvas:
            part = self._within(canvas.size)
            size = part.size_at(self.tiling.size) if self.tiling else None
            return replace(canvas.read(part, size), bounds=part)

    def in_surroundings(self, reading: Reading) -> Image.Image:
        if self.rectangle is None:
            return self.open(reading)
        with self.file.canvas(reading, self.time) as canvas:
            part = self._within(canvas.size)
            reach = max(part.width, part.height)
            around = part.widened(reach, reach, canvas.size)
            picture = canvas.read(around, around.size_at(_SHOWN_SIDE))
        factor = picture.views[0].width / around.width
        edges = [(e - start) * factor for e, start in zip(part.edges, around[:2] * 2, strict=True)]
        for view in picture.views:
            for colour, width in _OUTLINES:
                ImageDraw.Draw(view).rectangle(edges, outline=colour, width=width)
        return picture.side_by_side()

    def _within(self, size: tuple[int, int]) -> Rectangle:
        part = self.rectangle or Rectangle(0, 0, *size)
        if Rectangle.between(part.edges, size) != part:
            raise ImageError(f"the region lies outside the image of {size[0]} x {size[1]} pixels")
        return part


class UnreadableRegion(Region):
    """Keeps the place of a region that is already known to be bad."""

    __slots__ = ("reason",)

    def __init__(
        self,
        reason: str,
        file: SharedFile,
        rectangle: Rectangle | None = None,
        time: float | None = None,
    ) -> None:
        super().__init__(file, rectangle, time)
        self.reason = reason

    def digest(self) -> str:
        raise ImageError(self.reason)

    def read(self, reading: Reading) -> Picture:
        raise ImageError(self.reason)


class Void(UnreadableRegion):
    """An empty box, or the end of a clip that broke off: an error row, and nothing to learn."""

    __slots__ = ()


def file_mark(source: ImageSource, digest: str | None) -> str | None:
    """That of all the regions which an image stands for: none, if it is a region given by name."""
    if isinstance(source, Region) and not source.swept:
        return None
    return digest and digest[FILE_MARK]
