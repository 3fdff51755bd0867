"""Decides what a save writes when the folder has changed since the model was loaded."""

from bayesgate.errors import ConflictError
from bayesgate.storage.manifest import Manifest


def reconcile(base: Manifest | None, ours: Manifest, theirs: Manifest) -> Manifest:
    """Apply our changes since `base` to `theirs`, the model on disk.

    `base` is None for a model that never came from this folder.
    """
    if not theirs.tasks and (base is None or not base.tasks):
        return ours
    if base is None:
        return _replace(ours, theirs)
    if theirs == base:
        return ours
    if ours == base:
        return theirs
    if difference := ours.settings.difference(theirs.settings):
        raise ConflictError(f"it now holds a model with another {difference}")
    if ours.shared != theirs.shared:
        raise ConflictError("another process changed the parts that all its tasks share")

    before, mine, current = ({task.name: task for task in m.tasks} for m in (base, ours, theirs))
    tasks = []
    for name in {**current, **mine}:
        old, new, other = before.get(name), mine.get(name), current.get(name)
        if old not in (new, other) and new != other:
            raise ConflictError(f"another process changed the task {name!r} too")
        if kept := other if new == old else new:
            tasks.append(kept)
    calibration = (theirs if ours.calibration == base.calibration else ours).calibration
    return ours.model_copy(update={"tasks": tuple(tasks), "calibration": calibration})


def _replace(ours: Manifest, theirs: Manifest) -> Manifest:
    """Running a script again replaces its model, but no task is ever dropped unasked."""
    if lost := {task.name for task in theirs.tasks} - {task.name for task in ours.tasks}:
        raise ConflictError(
            f"it holds another model, whose tasks {sorted(lost)} would be lost; "
            "load that model to add to it, or pass overwrite=True"
        )
    return ours
