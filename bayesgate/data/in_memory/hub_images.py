"""A Hugging Face data set's images as their files, since its own Pillow would decode them."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from bayesgate.data.failures import as_image_error
from bayesgate.data.image_source import BytesSource, FileSource, UnreadableSource
from bayesgate.data.stores.addresses import slashed
from bayesgate.errors import ImageError


def features_of(dataset: object) -> Mapping[str, Any]:
    """The kind of each column. Other data has none."""
    return features if isinstance(features := getattr(dataset, "features", None), Mapping) else {}


def undecoded(dataset: Any) -> object:
    """Anything else comes back as it is, as does a set whose own transform needs the pixels."""
    features = features_of(dataset) if hasattr(dataset, "cast_column") else {}
    images = {name: kind for name, kind in features.items() if type(kind).__name__ == "Image"}
    if not images or getattr(dataset, "format", {}).get("type") == "custom":
        return dataset
    stored = dataset.with_format(None)
    for name, kind in images.items():
        as_bytes = copy.copy(kind)
        as_bytes.decode = False
        stored = stored.cast_column(name, as_bytes)
    return (_Indexed if hasattr(dataset, "__len__") else _Streamed)(stored, images)


class _Streamed:
    def __init__(self, stored: Any, images: Mapping[str, Any]) -> None:
        self.features, self._stored, self._images = stored.features, stored, images

    def __iter__(self) -> Iterator[dict[str, object]]:
        return map(self._with_sources, self._stored)

    def _with_sources(self, row: Mapping[str, Any]) -> dict[str, object]:
        return {**row, **{name: _source(row[name], kind) for name, kind in self._images.items()}}


class _Indexed(_Streamed):
    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, key: int | str) -> object:
        return self._stored[key] if isinstance(key, str) else self._with_sources(self._stored[key])


def _source(image: Mapping[str, Any] | None, kind: Any) -> object:
    if image is None:
        return UnreadableSource("the row has no image")
    if image["bytes"] is not None:
        return BytesSource(image["bytes"])
    if "://" not in image["path"]:
        return FileSource(slashed(image["path"]))
    try:
        with as_image_error():
            return kind.decode_example(image)  # Only the library can follow its own addresses.
    except ImageError as error:
        return UnreadableSource(str(error), image["path"])
