"""The reduce step of learning: images that Ray's workers have read, and their statistics.

Which images a task takes, and under which labels, is known only from all their digests. So that
each is read once, the workers sum them as they are labelled. What then turns out to be forgotten,
corrected or a copy is subtracted or added in a second pass.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.backbones.resize import Resize
from bayesgate.data.groups import with_file_groups
from bayesgate.data.image_source import ImageSource
from bayesgate.data.labelled import LabelledImages
from bayesgate.data.regions.undivided import all_regions
from bayesgate.data.splits import NEVER_HELD
from bayesgate.distributed.engine import on_workers
from bayesgate.errors import DataError, ImageError, OptionError
from bayesgate.features.facts import Facts
from bayesgate.features.images import Images
from bayesgate.learner import Additive, Learned, Learner, Lesson, Statistics
from bayesgate.model.cluster.dealing import Work, dealt, held_out_of
from bayesgate.model.cluster.shares import Seen, Travelling
from bayesgate.model.cluster.summing import Summing, plus
from bayesgate.model.learn.intake import Intake, lesson_of
from bayesgate.model.state import State
from bayesgate.progress import progress_bar
from bayesgate.storage.knowledge import Knowledge
from bayesgate.types import Label

_NONE = np.empty(0, "uint64")


class Survey:
    """Unless the task is learned `anew`, images that the model holds are only digested.

    Its `data` has the regions that the workers have found in the files that were `given`.
    """

    def __init__(self, state: State, given: LabelledImages, anew: bool) -> None:
        if (learner := state.learner.as_additive()) is None:
            raise OptionError(
                f"the method {state.settings.method} trains networks, so `engine='ray'` cannot "
                "divide its learning; see `devices`"
            )
        self.learner, self._model = learner, Travelling(state, with_tasks=False)
        self.reading = state.images(given.sources, None).reading
        numbers = [] if anew else [each.numbers() for each in state.ledger.entries.values()]
        known = np.sort(np.concatenate([_NONE, *numbers]))
        groups = with_file_groups(given.sources, given.groups, by_content=False)
        work = Work(given.sources, state.knowledge.as_known(given.labels), groups)
        self._total, seen, vectors = self._pass(work, known, held_out_of(work, learner))
        self.data = given.divided()
        self.sources = self.data.sources
        self._labels = np.array(state.knowledge.as_known(self.data.labels), object)
        self.digests: list[str | None] = [None] * len(self.data)
        self.facts: list[Facts | None] = [None] * len(self.data)
        self.errors: dict[int, ImageError] = {}
        self._note(range(len(self.data)), seen)
        self.vectors = {row: vectors[s] for row, s in enumerate(self.sources) if s in vectors}
        self._in_total = np.array([facts is not None for facts in self.facts], bool)

    def check(self, rows: np.ndarray) -> None:
        """Decodes those that were only digested."""
        unseen = [row for row in rows.tolist() if not self.facts[row] and row not in self.errors]
        if unseen:
            self._total = plus(self._total, self._summed(unseen, self._labels[unseen]))
            self._in_total[unseen] = [self.facts[row] is not None for row in unseen]

    def statistics(self, rows: np.ndarray, labels: Sequence[Label]) -> Statistics:
        wanted = np.array(labels, object)
        at_hand = np.zeros(len(rows), bool)
        at_hand[np.unique(rows, return_index=True)[1]] = True
        at_hand &= self._in_total[rows] & (self._labels[rows] == wanted)
        surplus = np.setdiff1d(np.flatnonzero(self._in_total), rows[at_hand])
        if self._total is None or len(surplus) >= at_hand.sum():
            return self._again(rows, wanted)
        total = self._total
        if not at_hand.all():
            total += self._again(rows[~at_hand], wanted[~at_hand])
        return total - self._again(surplus, self._labels[surplus]) if len(surplus) else total

    def _again(self, rows: np.ndarray, labels: np.ndarray) -> Statistics:
        before = [self.digests[row] for row in rows]
        total = self._summed(rows.tolist(), labels)
        for row, digest in zip(rows.tolist(), before, strict=True):
            if row in self.errors or self.digests[row] != digest:
                raise DataError(
                    f"{self.sources[row].name or f'image {row}'} has changed while it was being "
                    "learned, so nothing was learned"
                )
        assert total is not None
        return total

    def _summed(self, rows: list[int], labels: np.ndarray) -> Statistics | None:
        groups = self.data.groups and [self.data.groups[row] for row in rows]
        work = Work([self.sources[row] for row in rows], labels.tolist(), groups)
        total, seen, _ = self._pass(work)
        self._note(rows, seen)
        return total

    def _pass(
        self, work: Work, known: np.ndarray = _NONE, held_out: Container[int] = ()
    ) -> tuple[Statistics | None, dict[ImageSource, Seen], dict[ImageSource, np.ndarray]]:
        shares = dealt(work, self.learner.least_sample, held_out)
        total, seen, vectors = None, dict[ImageSource, Seen](), dict[ImageSource, np.ndarray]()
        with progress_bar("learning", len(work.sources)) as bar:
            for share, summed in on_workers(Summing(self._model, self.reading, known), shares):
                summed.findings.settle(share.sources)
                regions = list(all_regions(share.sources))
                seen.update(zip(regions, summed.seen, strict=True))
                vectors |= {regions[at]: vector for at, vector in summed.vectors.items()}
                total = plus(total, summed.statistics)
                bar.update(len(share.sources))
        return total, seen, vectors

    def _note(self, rows: Iterable[int], told: Mapping[ImageSource, Seen]) -> None:
        for row in rows:
            seen = told[self.sources[row]]
            self.digests[row], self.facts[row] = seen.digest, seen.facts
            if seen.error:
                seen.held(self.sources[row])
                self.errors[row] = seen.error


class Surveyed(Images):
    """Some of a survey's images. This process reads none of them."""

    at_hand = False

    def __init__(self, survey: Survey, rows: np.ndarray | None = None) -> None:
        self._survey = survey
        self._rows = np.arange(len(survey.sources)) if rows is None else rows
        super().__init__([survey.sources[row] for row in self._rows], None, survey.reading)

    def subset(self, indices: Iterable[int]) -> Surveyed:
        return Surveyed(self._survey, self._rows[np.fromiter(indices, int)])

    def digests(self) -> list[str | None]:
        return [self._survey.digests[row] for row in self._rows]

    def checked(
        self, features: Sequence[Backbone], pixels: Sequence[Resize] = ()
    ) -> tuple[list[str | None], list[Facts | None], list[ImageError | None]]:
        survey = self._survey
        survey.check(self._rows)
        facts = [survey.facts[row] for row in self._rows]
        return self.digests(), facts, [survey.errors.get(row) for row in self._rows.tolist()]

    def statistics(self, labels: Sequence[Label]) -> Statistics:
        return self._survey.statistics(self._rows, labels)

    def learned(self, lesson: Lesson, labels: Sequence[Label], knowledge: Knowledge) -> Learned:
        vectors = self._survey.vectors
        chosen = np.flatnonzero(np.isin(self._rows, list(vectors)))
        held = {at: vectors[self._rows[at]] for at in _still_new(chosen, lesson).tolist()}
        return self._survey.learner.concluded(self.statistics(labels), lesson, knowledge, held)


def learned_from(learner: Learner, intake: Intake, knowledge: Knowledge) -> Learned:
    """Where its images are: on the cluster if they were surveyed there, and else here."""
    lesson = intake.lesson
    if isinstance(lesson.images, Surveyed):
        return lesson.images.learned(lesson, intake.inspected.labels, knowledge)
    return learner.learn(lesson, knowledge)


def statistics_from(
    learner: Additive, name: str, images: Images, labels: Sequence[Label]
) -> Statistics:
    if isinstance(images, Surveyed):
        return images.statistics(labels)
    return learner.statistics(lesson_of(name, images, labels))


def _still_new(held: np.ndarray, lesson: Lesson) -> np.ndarray:
    """They were chosen before their copies were known, and before any proved unreadable."""
    if not len(held):
        return held
    held = held[np.isin(lesson.targets[held], np.delete(lesson.targets, held))]
    if not (groups := lesson.groups):
        return held
    learned = {NEVER_HELD, *np.delete(np.array(groups, object), held)}
    return held[[groups[row] not in learned for row in held]]
