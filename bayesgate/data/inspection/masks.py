"""Finds the mask that marks an image's defect."""

from pathlib import Path

import numpy as np

from bayesgate.data.inspection.layouts import MASK_FOLDERS
from bayesgate.data.layouts.entries import entry_at
from bayesgate.data.reading import DEFAULT
from bayesgate.data.stores.addresses import folder_of, is_url, joined
from bayesgate.data.stores.store import Store

_LEVELS_UP = 3
_NAMES = ("{}_mask.png", "{}.png", "{}.bmp", "{}.tif", "{}.jpg")
_MOST_NUMBERED = 32  # VisA's masks hold the number of the defect, and not white


def mask_of(path: str, store: Store | None = None) -> np.ndarray | None:
    """(height, width), true on the defect. For .../KIND/NAME, it is masks/KIND/NAME further up.

    One `store` for all the images saves asking again about their folders.
    """
    above = folder_of(path if is_url(path) else Path(path).absolute().as_posix())
    kind, stem = Path(above).name, Path(path).stem
    for _ in range(_LEVELS_UP):
        above = folder_of(above)
        for folder in (joined(above, f"{name}/{kind}") for name in MASK_FOLDERS):
            for name in _NAMES if entry_at(folder, near=store) else ():
                if file := entry_at(joined(folder, name.format(stem)), near=store):
                    values = np.asarray(file.source().read(DEFAULT).views[0]).max(axis=2)
                    return values > (values.max() // 2 if values.max() > _MOST_NUMBERED else 0)
    return None
