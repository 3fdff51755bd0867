"""What a worker is given: the model without its records of images, and a share of the images."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, Self, TypeVar

from bayesgate.data.image_source import MISSING, ImageSource
from bayesgate.data.regions.undivided import is_one_image, likely_regions
from bayesgate.distributed.engine import share_size
from bayesgate.errors import ClusterError, ImageError, OptionError
from bayesgate.features.facts import Facts
from bayesgate.features.held import Held
from bayesgate.features.images import CHUNK
from bayesgate.learner import Learner
from bayesgate.methods.registry import register_method
from bayesgate.model.state import State
from bayesgate.storage.snapshot import Snapshot
from bayesgate.types import OptionValues

T = TypeVar("T")

_LEAST_IMAGES = 16


class Seen(NamedTuple):
    """All that a worker tells of one image."""

    digest: str | None
    facts: Facts | None
    error: ImageError | None

    @classmethod
    def of(cls, image: Held) -> Self:
        return cls(image.digest, image.facts, image.error)

    def held(self, source: ImageSource) -> Held:
        """An image is not bad because a worker's machine lacks it."""
        if str(self.error) == MISSING and os.path.isfile(str(source.path)):  # noqa: PTH113
            raise ClusterError(
                f"a worker of the cluster cannot find {source.path}; every machine needs the "
                "images at the same path, or give their URL"
            )
        return Held(source, self.digest, self.facts, error=self.error)


class Travelling:
    """A state that arrives without ledgers, and if only its method is wanted, without tasks."""

    def __init__(self, state: State, with_tasks: bool = True) -> None:
        self.state, self._with_tasks = state, with_tasks

    def __reduce__(self) -> tuple[object, ...]:
        state = self.state
        tasks = state.snapshot.manifest.tasks if self._with_tasks else ()
        bare = tuple(task.model_copy(update={"ledger": None}) for task in tasks)
        snapshot = state.snapshot.changed(tasks=bare, marks=None, sources=())
        options = state.learner.options.model_dump(mode="json")
        return _arrived, (type(state.learner), snapshot, options, state.site)


def _arrived(
    method: type[Learner], snapshot: Snapshot, options: OptionValues, site: str | None
) -> Travelling:
    with suppress(OptionError):  # A built-in method needs no registering.
        register_method(snapshot.manifest.settings.method, method)
    return Travelling(State(snapshot, State.restore(snapshot, options).learner, site))


def images_a_share(sources: Collection[ImageSource], most: int) -> int:
    least = _LEAST_IMAGES if all(map(is_one_image, sources)) else 1
    return min(max(share_size(sum(map(likely_regions, sources))), least), most)


def in_shares(
    items: Iterable[T], source_of: Callable[[T], ImageSource], size: int
) -> Iterator[list[T]]:
    """A share ends between two files, so that one worker reads a file for all its regions."""
    share, images = list[T](), 0
    for item in items:
        source = source_of(item)
        if images >= size and source.whole is not source_of(share[-1]).whole:
            yield share
            share, images = [], 0
        share.append(item)
        images += likely_regions(source)
    if share:
        yield share


def in_chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk
