"""What `learn` and `forget` report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bayesgate.types import Label, counted, listed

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
    added: int = 0
    moved: int = 0  # to another label
    known: int = 0  # and passed over
    unlabelled: int = 0
    updated: bool = False
    replaced: int | None = None  # how many images the task of this name had before
    new_classes: Sequence[Label] = ()  # of an update
    classes_gone: Sequence[Label] = ()  # from the whole model

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def sentences(self) -> list[str]:
        lines = self._of_update() if self.updated else self._of_task()
        if self.classes_gone:
            lines.append(f"Classes that are gone: {listed(self.classes_gone)}.")
        if self.held_out_accuracy is not None:
            lines.append(f"Held-out accuracy: {self.held_out_accuracy:.1%}.")
        lines += [
            f"Collision: {share:.0%} of held-out {new!r} images were taken for the older {old!r}."
            for new, old, share in self.collisions[:_COLLISIONS_SHOWN]
        ]
        return [*lines, *self.notes]

    def _of_task(self) -> list[str]:
        images, classes = counted(self.images, "image"), counted(len(self.classes), "class")
        lines = [f"Learned {self.task!r} from {images}, {classes}: {listed(self.classes)}."]
        if self.replaced is not None:
            stays = " No class is gone." * (not self.classes_gone)
            old = counted(self.replaced, "image")
            lines.append(f"Replaced the earlier {self.task!r}, of {old}.{stays}")
        if self.known_classes:
            lines.append(
                f"Already known, so the same class with more examples: "
                f"{listed(self.known_classes)}."
            )
        return lines

    def _of_update(self) -> list[str]:
        lines = [f"Updated: {self.added} added, {self.moved} moved, {self.known} known."]
        if self.added:
            lines.append(f"The added images are in the task {self.task!r}.")
        if self.unlabelled:
            lines.append(f"Skipped {counted(self.unlabelled, 'row')} without a label.")
        if self.new_classes:
            lines.append(f"New classes: {listed(self.new_classes)}.")
        return lines


@dataclass(frozen=True, repr=False)
class ForgetSummary:
    """Printing it gives a sentence or two."""

    images: int
    tasks_gone: Sequence[str]
    classes_gone: Sequence[Label]
    classes_left: int

    def __repr__(self) -> str:
        tasks = f"{listed([repr(task) for task in self.tasks_gone])}, " * bool(self.tasks_gone)
        gone = f" Classes that are gone: {listed(self.classes_gone)}." * bool(self.classes_gone)
        left = f"{counted(self.classes_left, 'class')} remain{'s' * (self.classes_left == 1)}"
        return f"Forgot {tasks}{counted(self.images, 'image')}; {left}.{gone}"
