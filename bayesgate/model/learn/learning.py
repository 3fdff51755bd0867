"""The steps before and after a method learns a task."""

import itertools
from dataclasses import dataclass, field
from dataclasses import replace as with_fields

import numpy as np

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.labels import check_class_count
from bayesgate.data.tags.judgements import are_judgements, names_in
from bayesgate.distributed.engine import on_ray
from bayesgate.distributed.sharding import require_agreement
from bayesgate.errors import DataError, ModelError, OptionError, warn
from bayesgate.features.images import Images
from bayesgate.model.cluster.survey import Survey, Surveyed, learned_from
from bayesgate.model.edit.editing import without_task
from bayesgate.model.learn.held_out import held_out_figures
from bayesgate.model.learn.intake import Inspected, Intake, inspect, lesson_of
from bayesgate.model.learn.overlap import (
    copies_in,
    name_copies,
    refuse_several_labels,
    validation_groups,
    warn_of_learned,
)
from bayesgate.model.learn.recalling import Recall
from bayesgate.model.learn.recalling_labels import LabelRecall
from bayesgate.model.state import State, feature_cache
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.knowledge import task_name
from bayesgate.storage.versions.history import class_changes
from bayesgate.types import Label, counted, listed


@dataclass(frozen=True)
class LearnHow:
    task: str | None
    shared_layers: int | None
    skip_unreadable: bool
    cache: bool
    overrule: bool = False

    def check(self, state: State) -> None:
        if self.shared_layers is not None and not state.learner.takes_shared_layers:
            raise OptionError(f"the method {state.settings.method} takes no shared_layers")
        if self.shared_layers is not None and on_ray():
            raise OptionError(
                "`shared_layers` trains a network, which `engine='ray'` does not; see `devices`"
            )


@dataclass
class _Taken:
    """The rows that a new task takes of its source, and the label of every row."""

    rows: list[int]
    labels: list[Label]
    corrected: int = 0
    forgotten: list[int] = field(default_factory=list)


def learn(
    state: State, labelled: LabelledImages, how: LearnHow, replace: bool
) -> tuple[State, LearnSummary]:
    begun, intake, taken = _begin(state, labelled, how, replace)
    after, summary = learn_task(begun, intake)
    return after, with_fields(
        summary,
        corrected=taken.corrected,
        forgotten=len(taken.forgotten),
        guesses=labelled.guesses,
        changed_classes=class_changes(state.knowledge.counts, after.knowledge.counts),
    )


def begin_task(
    state: State, labelled: LabelledImages, how: LearnHow, replace: bool
) -> tuple[State, Intake]:
    """The state to learn from, which lacks a task being replaced, and the checked lesson."""
    return _begin(state, labelled, how, replace)[:2]


def _begin(
    state: State, labelled: LabelledImages, how: LearnHow, replace: bool
) -> tuple[State, Intake, _Taken]:
    how.check(state)
    name = _name_for(state, labelled, how, replace)
    old = next((task for task in state.snapshot.manifest.tasks if task.name == name), None)
    recall, images = recalled(state, labelled, how, anew=True)
    labelled, taken = recall.data, _taken(recall, name)
    before, state = state, without_task(state, name) if old else state
    check_class_count(len({*names_in(taken.labels), *state.knowledge.classes}))
    data, rows = inspect(
        images,
        taken.labels,
        labelled.groups,
        state.learner,
        skip_unreadable=how.skip_unreadable,
        rows=taken.rows,
    )
    refuse_several_labels(labelled.subset(rows), data.digests)
    remember_paths(data, how.cache)
    sound, digest = state.without_damaged(), data.data_digest
    same = [known.name for known in sound.knowledge.tasks if known.data_digest == digest]
    warn_of_learned(data, sound.ledger, same)
    intake = with_fields(intake_of(sound, data, name, how.shared_layers), replaces=old)
    if not state.snapshot.manifest.keeps_ledger:
        return state, intake, taken
    snapshot = state.snapshot
    if recall.is_first and not taken.corrected:  # the task's ledger will be the record
        keys = data.entries(intake.lesson.classes, "").keys()
        snapshot = snapshot.with_marks(snapshot.ledger.marks.lifted(keys))
        intake = with_fields(intake, origin=recall.origin)
    else:
        stated = {*rows, *np.flatnonzero(recall.stale).tolist()} - {*taken.forgotten}
        snapshot = recall.recorded(snapshot, sorted(stated), rows)
    if old and name in before.ledger.entries:
        leaving = set(before.ledger.entries[name].keys()) - {*snapshot.ledger.keys()}
        leaving -= set(data.entries(intake.lesson.classes, "").keys())
        snapshot = snapshot.without_statements_on(leaving)
    return State(snapshot, state.learner), intake, taken


def _name_for(state: State, labelled: LabelledImages, how: LearnHow, replace: bool) -> str:
    taken = [known.name for known in state.knowledge.tasks]
    numbered = (f"task-{n}" for n in itertools.count(len(taken) + 1))
    default = labelled.name or next(name for name in numbered if name not in taken)
    name = task_name(default if how.task is None else how.task)
    if name in taken and not replace:
        raise ModelError(
            f"the model already has a task named {name!r}: choose another name with `task`, "
            "add to that task with `update=True`, or swap it with `replace=True`"
        )
    if name not in taken:
        refuse_damage(state.damage)
        if replace:
            others = f"; its other tasks stay as they are: {listed(taken)}" if taken else ""
            warn(f"there was nothing to replace: the model has no task named {name!r}{others}")
    return name


def recalled(
    state: State, labelled: LabelledImages, how: LearnHow, anew: bool
) -> tuple[Recall, Images]:
    """Copies of an image that may have several labels are one image, with all their labels."""
    labelled, images = _images_to_learn(state, labelled, how, anew)
    manifest = state.snapshot.manifest
    if are_judgements(labelled.labels):
        labelled, rows = labelled.gathered(digests := images.digests())
        own = [digests[row] for row in rows]
        return LabelRecall(state.snapshot, labelled, own, how.overrule, anew), images.subset(rows)
    # A model that knows no image yet need not look any up for a new task.
    looks_up = not anew or manifest.marks or manifest.sources or state.ledger.entries
    digests = images.digests() if looks_up else [None] * len(images)
    return Recall(state.snapshot, labelled, digests, how.overrule, anew), images


def _images_to_learn(
    state: State, labelled: LabelledImages, how: LearnHow, anew: bool
) -> tuple[LabelledImages, Images]:
    if on_ray():
        survey = Survey(state, labelled, anew)
        return survey.data, Surveyed(survey)
    return labelled, state.images(labelled.sources, feature_cache(how.cache))


def _taken(recall: Recall, name: str) -> _Taken:
    taken = _Taken([], list(recall.labels))
    forgotten = recall.forgotten(with_tasks=False) & (not recall.overrule)
    for row, label in enumerate(recall.in_task(name)):
        if forgotten[row]:
            taken.forgotten.append(row)
        elif label is not None:
            taken.rows.append(row)
            taken.labels[row] = label
            if label == recall.given[row]:
                continue
        taken.corrected += 1
    if not taken.rows:
        if recall.data.guesses and not taken.corrected:
            raise DataError(
                "every row holds the model's own guess; `confirmed=True` learns them anyway"
            )
        raise DataError(
            f"all {counted(taken.corrected, 'image')} have been forgotten or corrected since; "
            "`overrule=True` learns them as they are given"
        )
    return taken


def remember_paths(data: Inspected, cache: bool) -> None:
    """So that `forget` finds what was learned from a file after it is changed or deleted."""
    if data.images.at_hand and (features := feature_cache(cache)):
        pairs = zip(data.images.sources, data.digests, strict=True)
        features.remember({source.name: digest for source, digest in pairs if source.name})


def intake_of(state: State, data: Inspected, name: str, shared_layers: int | None) -> Intake:
    copies = copies_in(data)
    groups = validation_groups(data, copies, state.ledger)
    lesson = lesson_of(name, data.images, data.labels, groups, shared_layers)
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
    learned = learned_from(state.learner, intake, state.without_damaged().knowledge)
    after = state.with_task(intake, learned)
    return after, LearnSummary(
        task=lesson.name,
        classes=lesson.classes,
        images=len(lesson.images),
        known_classes=[label for label in lesson.classes if label in state.knowledge.counts],
        **held_out_figures(lesson, learned, len(after.knowledge.classes)),
        skipped=intake.inspected.skipped,
        notes=[*learned.notes, *intake.notes],
        added=len(lesson.images),
        multi_label=state.learner.multi_label,
        replaced=old.images if old else None,
        classes_gone=after.knowledge.missing(old.classes) if old else [],
    )


def require_same_work(state: State, data: Inspected, asked: object) -> None:
    """Workers must have in common all that the outcome depends on."""

    def identity() -> str:
        learned = [(t.name, t.classes, t.counts, t.data_digest) for t in state.knowledge.tasks]
        return repr((state.settings, learned, asked, data.groups, data.labels, data.digests))

    require_agreement("images, labels and model", identity)
