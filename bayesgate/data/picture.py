"""What reading an image gives."""

from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class Picture:
    views: tuple[Image.Image, ...]  # upright 8-bit RGB: one, or one for each three bands
    bands: int = 3  # how many of the file's bands the views show
    remarks: tuple[str, ...] = ()  # what a user should know of it; alike for files of one kind
    as_format_1: bool = True  # whether it is certain that the first rule gives the same pixels
