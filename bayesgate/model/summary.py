"""What `learn` reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bayesgate.types import Label, listed

_COLLISIONS_SHOWN = 8


@dataclass(frozen=True, repr=False)
class LearnSummary:
    """Printing it gives a few sentences."""

    task: str
    classes: Sequence[Label]
    images: int
    known_classes: Sequence[Label]  # learned before, and now given more examples
    held_out_accuracy: float | None  # None when there were too few images to hold any out
    collisions: Sequence[tuple[Label, Label, float]]  # new class, old class, share taken for it
    skipped: Sequence[str]
    notes: Sequence[str]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def sentences(self) -> list[str]:
        classes = f"{len(self.classes)} class{'es' * (len(self.classes) != 1)}"
        images = f"{self.images} image{'s' * (self.images != 1)}"
        lines = [f"Learned {self.task!r} from {images}, {classes}: {listed(self.classes)}."]
        if self.known_classes:
            lines.append(
                f"Already known, so the same class with more examples: "
                f"{listed(self.known_classes)}."
            )
        if self.held_out_accuracy is not None:
            lines.append(f"Held-out accuracy: {self.held_out_accuracy:.1%}.")
        lines += [
            f"Collision: {share:.0%} of held-out {new!r} images were taken for the older {old!r}."
            for new, old, share in self.collisions[:_COLLISIONS_SHOWN]
        ]
        return [*lines, *self.notes]
