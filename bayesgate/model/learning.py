"""The steps before and after a method learns a task."""

import itertools
from dataclasses import dataclass
from dataclasses import replace as with_fields

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.labels import check_class_count, warn_of_look_alikes
from bayesgate.distributed.sharding import require_agreement
from bayesgate.errors import ModelError, OptionError, warn
from bayesgate.model.forgetting import forget_task
from bayesgate.model.intake import Inspected, Intake, inspect, lesson_of
from bayesgate.model.overlap import copies_in, name_copies, validation_groups, warn_of_learned
from bayesgate.model.state import State, feature_cache
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.knowledge import task_name
from bayesgate.types import listed


@dataclass(frozen=True)
class LearnHow:
    task: str | None
    shared_layers: int | None
    skip_unreadable: bool
    cache: bool

    def check(self, state: State) -> None:
        if self.shared_layers is not None and not state.learner.takes_shared_layers:
            raise OptionError(f"the method {state.settings.method} takes no shared_layers")


def begin_task(
    state: State, labelled: LabelledImages, how: LearnHow, replace: bool
) -> tuple[State, Intake]:
    """The state to learn from, which lacks a task being replaced, and the checked lesson."""
    how.check(state)
    taken = {known.name: known for known in state.snapshot.manifest.tasks}
    numbered = (f"task-{n}" for n in itertools.count(len(taken) + 1))
    default = labelled.name or next(name for name in numbered if name not in taken)
    name = task_name(default if how.task is None else how.task)
    if name in taken and not replace:
        raise ModelError(
            f"the model already has a task named {name!r}: choose another name with --task, "
            "add to that task with --update, or swap it with --replace"
        )
    if name in taken:
        state = forget_task(state, name)
    else:
        refuse_damage(state.damage)
        if replace:
            others = f"; its other tasks stay as they are: {listed(list(taken))}" * bool(taken)
            warn(f"there was nothing to replace: the model has no task named {name!r}{others}")
    labels = state.knowledge.as_known(labelled.labels)
    check_class_count(len({*labels, *state.knowledge.classes}))
    data, _ = inspect(
        state.images(labelled.sources, feature_cache(how.cache)),
        labels,
        labelled.groups,
        state.learner.gate_backbone,
        skip_unreadable=how.skip_unreadable,
    )
    sound, digest = state.without_damaged(), data.data_digest
    same = [known.name for known in sound.knowledge.tasks if known.data_digest == digest]
    warn_of_learned(data, sound.ledger, same)
    intake = intake_of(sound, data, name, how.shared_layers)
    return state, with_fields(intake, replaces=taken.get(name))


def intake_of(state: State, data: Inspected, name: str, shared_layers: int | None) -> Intake:
    copies = copies_in(data)
    groups = validation_groups(data, copies, state.ledger)
    lesson = lesson_of(name, data.images, data.labels, groups, shared_layers)
    warn_of_look_alikes(lesson.classes, state.knowledge.classes)
    notes = name_copies(data, copies)
    blind = [state.knowledge.task(task) for task in state.ledger.lacking]
    if alike := [task.name for task in blind if set(task.classes) & set(lesson.classes)]:
        notes.append(
            f"There is no ledger of {listed(alike)}: if some of these images were learned there, "
            "they count twice and a held-out accuracy is too high."
        )
    require_same_work(state, data, (name, shared_layers))
    return Intake(lesson, data, notes)


def learn_task(state: State, intake: Intake) -> tuple[State, LearnSummary]:
    lesson, old = intake.lesson, intake.replaces
    learned = state.learner.learn(lesson, state.without_damaged().knowledge)
    after = state.with_task(intake, learned)
    return after, LearnSummary(
        task=lesson.name,
        classes=lesson.classes,
        images=len(lesson.images),
        known_classes=[label for label in lesson.classes if label in state.knowledge.counts],
        held_out_accuracy=learned.held_out_accuracy,
        collisions=learned.collisions,
        skipped=intake.inspected.skipped,
        notes=[*learned.notes, *intake.notes],
        added=len(lesson.images),
        replaced=sum(old.counts) if old else None,
        classes_gone=after.knowledge.missing(old.classes) if old else [],
    )


def require_same_work(state: State, data: Inspected, asked: object) -> None:
    """Workers must have in common all that the outcome depends on."""

    def identity() -> str:
        learned = [(t.name, t.classes, t.counts, t.data_digest) for t in state.knowledge.tasks]
        return repr((state.settings, learned, asked, data.groups, data.labels, data.digests))

    require_agreement("images, labels and model", identity)
