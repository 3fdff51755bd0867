"""What is known of an image once it has been decoded. It is cached beside the features."""

import json
from typing import NamedTuple, Self

from bayesgate.data.fingerprints import SIZE, fingerprint, is_flat
from bayesgate.data.masks import looks_like_mask
from bayesgate.data.picture import Picture


class Facts(NamedTuple):
    fingerprint: bytes
    flat: bool
    bands: int
    as_format_1: bool
    remarks: tuple[str, ...]
    mask_like: bool

    @classmethod
    def of(cls, picture: Picture) -> Self:
        prints = [fingerprint(view) for view in picture.views]
        whole = prints[0] if len(prints) == 1 else fingerprint(picture.side_by_side())
        flat = all(map(is_flat, prints))
        mask_like = all(map(looks_like_mask, picture.views))
        return cls(whole, flat, picture.bands, picture.as_format_1, picture.remarks, mask_like)

    @classmethod
    def unpack(cls, entry: bytes) -> Self:
        flat, bands, as_format_1, remarks, mask_like = json.loads(entry[SIZE:])
        return cls(entry[:SIZE], flat, bands, as_format_1, tuple(remarks), mask_like)

    def pack(self) -> bytes:
        return self.fingerprint + json.dumps(self[1:]).encode()
