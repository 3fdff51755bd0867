"""What must be known of files before the work on them begins."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from bayesgate.data.image_source import ImageSource
from bayesgate.data.stores.driver import ahead
from bayesgate.runtime import cluster_map

R = TypeVar("R")


def looked_up(read: Callable[[ImageSource], R], sources: list[ImageSource]) -> Iterator[R]:
    """`map`, on a cluster's workers, or with several requests in flight."""
    if any(source.path for source in sources) and (run := cluster_map.get()):
        return run(read, sources)
    return ahead(read, sources, lambda source: source.is_remote)
