"""What reading an image gives."""

from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class Picture:
    views: tuple[Image.Image, ...]  # upright 8-bit RGB: one, or one for each three bands
    bands: int = 3  # how many of the file's bands the views show
    remarks: tuple[str, ...] = ()  # what a user should know of it; alike for files of one kind
    as_format_1: bool = True  # whether it is certain that the first rule gives the same pixels

    def side_by_side(self) -> Image.Image:
        if len(self.views) == 1:
            return self.views[0]
        width, height = self.views[0].size
        strip = Image.new("RGB", (width * len(self.views), height))
        for index, view in enumerate(self.views):
            strip.paste(view, (index * width, 0))
        return strip
