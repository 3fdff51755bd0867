"""Decides what a save writes when the folder has changed since the model was loaded."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from bayesgate.errors import ConflictError, warn
from bayesgate.storage.manifest import Manifest, TaskRecord

# The digests of a task's images, or None where it has no ledger that can be read.
ImagesOf: TypeAlias = Callable[[TaskRecord], set[bytes] | None]


def reconcile(
    base: Manifest | None, ours: Manifest, theirs: Manifest, images_of: ImagesOf
) -> Manifest:
    """Apply our changes since `base` to `theirs`, the model on disk.

    `base` is None for a model that never came from this folder.
    """
    if not theirs.tasks and (base is None or not base.tasks):
        return _as_successor(ours, theirs)
    if base is None:
        return _replace(ours, theirs, images_of)
    if theirs == base:
        return ours
    if ours == base:
        return theirs
    if difference := ours.settings.difference(theirs.settings):
        raise ConflictError(f"it now holds a model with another {difference}")
    if (ours.shared, ours.class_order) != (theirs.shared, theirs.class_order):
        raise ConflictError("another process changed the parts that all its tasks share")
    calibrated = ours.calibration != base.calibration
    joined = ours.model_copy(
        update={
            "tasks": _tasks(base, ours, theirs),
            "forgotten": tuple(sorted({*ours.forgotten, *theirs.forgotten})),
            "calibration": (ours if calibrated else theirs).calibration,
        }
    ).without_stale_calibration()
    if calibrated and ours.calibration and not joined.calibration:
        if ours.tasks == base.tasks:
            raise ConflictError("another process changed its tasks during the calibration")
        warn("another process changed the tasks, so the calibration is not saved; run it again")
    return joined


def _tasks(base: Manifest, ours: Manifest, theirs: Manifest) -> tuple[TaskRecord, ...]:
    before, mine, current = ({t.lineage.id: t for t in m.tasks} for m in (base, ours, theirs))
    tasks = []
    for identity, task in {**current, **mine}.items():
        old, new, other = before.get(identity), mine.get(identity), current.get(identity)
        if old not in (new, other) and new != other:
            raise ConflictError(f"another process changed the task {task.name!r} too")
        if old is None and identity in theirs.forgotten:
            raise ConflictError(f"another process has forgotten the task {task.name!r}")
        if kept := other if new == old else new:
            tasks.append(kept)
    for name, count in Counter(task.name for task in tasks).items():
        if count > 1:
            raise ConflictError(f"another process changed the task {name!r} too")
    return tuple(tasks)


def _replace(ours: Manifest, theirs: Manifest, images_of: ImagesOf) -> Manifest:
    """Running a script again replaces its model, but no task is ever dropped unasked."""
    mine = {task.name: task for task in ours.tasks}
    advice = "would be lost; load that model to add to it, or pass overwrite=True"
    if lost := sorted(task.name for task in theirs.tasks if task.name not in mine):
        raise ConflictError(f"it holds another model, whose tasks {lost} {advice}")
    for task in theirs.tasks:
        if not any(_related(task, own, images_of) for own in (mine[task.name], *ours.tasks)):
            raise ConflictError(
                f"it holds another model, whose task {task.name!r} is of other images and {advice}"
            )
    return _as_successor(ours, theirs)


def _as_successor(ours: Manifest, theirs: Manifest) -> Manifest:
    """Its tasks follow those of their names, and what was forgotten stays so, for later merges."""
    stored, ids = {t.name: t.lineage for t in theirs.tasks}, {t.lineage.id for t in ours.tasks}
    tasks = []
    for task in ours.tasks:
        own, old = task.lineage, stored.get(task.name)
        if old is None:
            tasks.append(task)
        elif old.id == own.id:
            follows = own.succeeds(old) or own.revisions == old.revisions
            lineage = own if follows else own.joined([own], [own, old]).revised()
            tasks.append(task.model_copy(update={"lineage": lineage}))
        else:
            heir = old.revised().model_copy(update={"other_salt": own.salt})
            tasks.append(task if old.id in ids else task.model_copy(update={"lineage": heir}))
    forgotten = {*ours.forgotten, *theirs.forgotten} - {task.lineage.id for task in tasks}
    return ours.model_copy(update={"tasks": tuple(tasks), "forgotten": tuple(sorted(forgotten))})


def _related(stored: TaskRecord, own: TaskRecord, images_of: ImagesOf) -> bool:
    if stored.lineage.id == own.lineage.id or stored.data_digest == own.data_digest:
        return True
    old, new = images_of(stored), images_of(own)
    if old is not None and new is not None:
        return not old.isdisjoint(new)
    return not set(map(str, stored.classes)).isdisjoint(map(str, own.classes))
