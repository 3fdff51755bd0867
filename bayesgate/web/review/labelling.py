"""Decisions and their undoing, and how they stand to what the model has learned."""

import threading
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from bayesgate.data.labels import look_alike_labels
from bayesgate.errors import DataError
from bayesgate.web.review.collection import Collection
from bayesgate.web.review.decisions import (
    CHECKED,
    LABELLED,
    REMOVED,
    SKIPPED,
    Decision,
    DecisionTable,
)
from bayesgate.web.review.ranking import Ranking

LONGEST_NAME = 100
_RECENT = 50  # decisions that the agreement is about


@dataclass(frozen=True)
class Standing:
    """The decisions about the images of one ranking, by id and oldest first."""

    ranking: Ranking
    decisions: Mapping[int, Decision]

    def is_pending(self, id: int) -> bool:
        """A label that was learned once is not pending again after a `rename` or a `forget`."""
        decision, learned = self.decisions.get(id), self.ranking.learned.get(id)
        if decision is None or not decision.label:
            return bool(decision and decision.action == REMOVED and learned)
        was_given = decision.label == decision.learned and bool(self.ranking.classes)
        return decision.label != learned and not was_given

    def pending(self) -> dict[int, str]:
        """What the model has yet to learn. An empty label is to be forgotten."""
        return {id: each.label for id, each in self.decisions.items() if self.is_pending(id)}

    def label(self, id: int) -> str:
        return self.decisions[id].label if self.is_pending(id) else self.ranking.learned.get(id, "")

    def labels(self) -> dict[int, str]:
        return {id: name for id, name in (self.ranking.learned | self.pending()).items() if name}

    def settled(self) -> np.ndarray:
        settled = np.zeros(self.ranking.size, bool)
        settled[[*self.ranking.learned, *self.decisions]] = True
        return settled

    def agreement(self) -> tuple[int, int]:
        """How many of the last labels the model had guessed, and of how many."""
        recent = [d for d in self.decisions.values() if d.label and d.guess][-_RECENT:]
        return sum(each.label == each.guess for each in recent), len(recent)


@dataclass(frozen=True)
class _Before:
    decision: Decision | None
    label: str
    learned: str | None


class Labelling:
    """Safe from several threads. A method that changes something returns once the disk has it."""

    def __init__(self, table: DecisionTable, collection: Collection) -> None:
        self._table, self._collection = table, collection
        self._history: list[dict[int, _Before]] = []
        self._lock = threading.RLock()

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def standing(self, ranking: Ranking) -> Standing:
        with self._lock:
            self._table.refresh()
            rows, id_of = self._table.rows, self._collection.id_of
        ids = ((id_of.get(key, ranking.size), decision) for key, decision in rows.items())
        return Standing(ranking, {id: decision for id, decision in ids if id < ranking.size})

    def decide(self, ranking: Ranking, action: str, labels: Mapping[int, str]) -> None:
        """One step of the history. Only `LABELLED` reads the values of `labels`."""
        with self._lock:
            now = self.standing(ranking)
            if action == LABELLED:
                known = {*ranking.classes, *now.pending().values()} - {""}
                names = {typed: class_named(typed, known) for typed in set(labels.values())}
                # Whoever labels an image that has a label has looked at it twice.
                wanted = {
                    id: (names[typed], CHECKED if now.label(id) else LABELLED)
                    for id, typed in labels.items()
                }
            else:
                wanted = {id: (now.label(id) if action == SKIPPED else "", action) for id in labels}
            self._write({id: self._decision(now, id, *pair) for id, pair in wanted.items()})
            self._history.append(
                {
                    id: _Before(now.decisions.get(id), now.label(id), ranking.learned.get(id))
                    for id in labels
                }
            )

    def undo(self, ranking: Ranking) -> list[int]:
        """The ids that the last step touched. What was learned of it is pending to be put back."""
        with self._lock:
            if not self._history:
                raise DataError("there is nothing to undo")
            now, step = self.standing(ranking), self._history[-1]
            self._write(dict(self._restored(now, step)))
            return list(self._history.pop())

    def mark_learned(self, ranking: Ranking, taught: Mapping[int, str]) -> None:
        with self._lock:
            decisions = self.standing(ranking).decisions
            self._write(
                {
                    id: replace(each, learned=label) if label else None
                    for id, label in taught.items()
                    if (each := decisions.get(id)) and each.label == label
                }
            )

    def _restored(
        self, now: Standing, step: Mapping[int, _Before]
    ) -> Iterator[tuple[int, Decision | None]]:
        for id, before in step.items():
            if now.ranking.learned.get(id) == before.learned:
                yield id, before.decision
            else:
                yield (
                    id,
                    self._decision(now, id, before.label, LABELLED if before.label else REMOVED),
                )

    def _decision(self, now: Standing, id: int, label: str, action: str) -> Decision | None:
        """A removal has a row only until the model has forgotten the image."""
        if action == REMOVED and id not in now.ranking.learned:
            return None
        earlier = now.decisions.get(id)
        # The model's answer for an image that it has learned says nothing about the model.
        guess = (
            now.ranking.guess(id) if id not in now.ranking.learned else earlier and earlier.guess
        )
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        return Decision("", label, guess or "", action, "", time, earlier.others if earlier else {})

    def _write(self, decisions: Mapping[int, Decision | None]) -> None:
        self._table.change(
            {
                key: decision and replace(decision, path=self._table.path_for(key))
                for id, decision in decisions.items()
                for key in self._collection.items[id].keys
            }
        )


def class_named(typed: str, known: set[str]) -> str:
    """A name that differs from a known one only in case or spacing means that class."""
    if typed in known:
        return typed
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    if not 0 < len(name) <= LONGEST_NAME or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in name
    ):
        raise DataError(f"a class name is 1 to {LONGEST_NAME} printable characters")
    alike = next((group for group in look_alike_labels([name, *known]) if name in group), [name])
    return name if name in known else next((each for each in alike if each in known), name)
