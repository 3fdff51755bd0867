"""One pass over many images, for the work that compares them with each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from PIL import Image

from bayesgate.curation.copies import Copies
from bayesgate.data.fingerprints import SIZE
from bayesgate.data.regions.undivided import is_one_image
from bayesgate.data.sources import ImageSource
from bayesgate.errors import ImageError
from bayesgate.features.cache import FeatureCache
from bayesgate.features.facts import Facts
from bayesgate.features.images import CHUNK, LoadedImages, one_ahead
from bayesgate.learner import Scores
from bayesgate.model.cluster.streaming import streamed
from bayesgate.model.state import State, feature_cache
from bayesgate.progress import progress_bar
from bayesgate.types import listed


@dataclass(frozen=True)
class Scan:
    """All but `unreadable` is of the readable images."""

    state: State
    rows: list[int]  # their positions among the images given
    sources: list[ImageSource]
    digests: list[str]
    facts: list[Facts]
    embedded: np.ndarray  # (images, features) float32
    scores: Scores | None
    unreadable: list[str]  # each with its cause

    @cached_property
    def fingerprints(self) -> np.ndarray:
        joined = b"".join(facts.fingerprint for facts in self.facts)
        return np.frombuffer(joined, "uint8").reshape(-1, SIZE)

    @cached_property
    def copies(self) -> Copies:
        return Copies.among(self.digests, self.fingerprints, self.picture)

    def picture(self, image: int) -> Image.Image:
        return self.sources[image].open(self.state.reading)

    @property
    def failure(self) -> str:
        """A sentence on the unreadable images."""
        count = len(self.unreadable)
        return f"{count} of {count + len(self.rows)} images could not be read: " + listed(
            self.unreadable
        )

    def require_some(self) -> None:
        if self.unreadable and not self.rows:
            raise ImageError(self.failure)


def scan(
    state: State,
    sources: Sequence[ImageSource],
    cache: bool | None,
    *,
    features: bool = True,
    answers: bool = False,
    plain: bool = False,
) -> Scan:
    """With `answers`, there are scores unless the model has learned nothing.

    `plain` features are the backbone's last ones at unit length, and not all that the gate takes.
    """
    work = partial(_parts, features=features, answers=answers, plain=plain)
    rows: list[int] = []
    digests: list[str] = []
    facts: list[Facts] = []
    found, scores, unreadable, start = list[ImageSource](), [], [], 0
    embedded = np.empty((0, 0), "float32")
    count = len(sources) if all(map(is_one_image, sources)) else None
    with progress_bar("features" if features else "reading", count) as bar:
        for loaded, (part, own_scores) in streamed(work, state, sources, feature_cache(cache)):
            errors = loaded.errors
            unreadable += [
                f"{loaded.sources[row].name or f'image {start + row}'} ({error})"
                for row, error in enumerate(errors)
                if error
            ]
            kept = [row for row, error in enumerate(errors) if error is None]
            if part is not None:
                if len(embedded) < (end := len(rows) + len(kept)):
                    embedded.resize((count or 2 * end, part.shape[1]), refcheck=False)
                embedded[len(rows) : end] = part
            scores += [own_scores] if own_scores else []
            rows += [start + row for row in kept]
            found += (loaded.sources[row] for row in kept)
            digests += map(str, loaded.subset(kept).digests())
            facts += filter(None, loaded.facts())
            start += len(loaded)
            bar.update(len(loaded))
    return Scan(
        state,
        rows,
        found,
        digests,
        facts,
        embedded[: len(rows)],
        Scores.joined(scores) if scores else None,
        unreadable,
    )


def _parts(
    state: State,
    sources: Sequence[ImageSource],
    cache: FeatureCache | None,
    *,
    features: bool,
    answers: bool,
    plain: bool,
) -> Iterator[tuple[LoadedImages, tuple[np.ndarray | None, Scores | None]]]:
    """Each chunk, with the vectors and scores of its readable images."""
    predictor = state.predictor if answers and state.knowledge.tasks else None
    backbones = [state.learner.gate_backbone] if features else []
    vectors_of = state.learner.similarity_vectors if plain else state.learner.decision_vectors
    chunks = state.images(sources, cache).chunks(CHUNK)
    for loaded in one_ahead(lambda chunk: chunk.load(backbones, facts=True), chunks):
        loaded.digests()
        readable = loaded.subset(row for row, error in enumerate(loaded.errors) if error is None)
        part = scores = None
        if len(readable) and features:
            part = vectors_of(readable)
            if predictor:  # from the vectors at hand, which saves a first pass its work
                at_hand = None if predictor.pixels else predictor.scores_of_vectors(part)
                scores = at_hand or predictor.scores(readable)
        yield loaded, (part, scores)
