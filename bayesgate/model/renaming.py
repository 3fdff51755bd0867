"""New names for classes and tasks. No image is needed."""

import re

from bayesgate.data.labels import clean_labels, warn_of_look_alikes
from bayesgate.errors import ModelError
from bayesgate.methods.default.editing import with_joined
from bayesgate.model.editing import exact_learner, with_sums
from bayesgate.model.state import State
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.knowledge import sorted_labels, task_name
from bayesgate.types import Label, listed

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def known_class(state: State, label: Label) -> Label:
    (known,) = state.knowledge.as_known(clean_labels([label]))
    if known not in state.knowledge.counts:
        is_task = any(task.name == label for task in state.knowledge.tasks)
        raise ModelError(
            f"the model has no class {label!r}{', but a task of that name' * is_task}; "
            f"its classes: {listed(state.knowledge.classes) or 'none'}"
        )
    return known


def rename_class(state: State, old: Label, new: Label) -> State:
    """Onto a class that exists, this joins the two."""
    refuse_damage(state.damage)
    knowledge, typed = state.knowledge, isinstance(old, str)
    old, (new,) = known_class(state, old), knowledge.as_known(clean_labels([new]))
    if typed and isinstance(old, int) and new not in knowledge.counts:
        new = int(new) if _INTEGER.fullmatch(str(new)) else new  # a command line has only text
    if new == old:
        return state
    tasks = [task for task in knowledge.tasks if old in task.classes]
    if new in knowledge.counts and not state.learner.independent_tasks:
        exact_learner(state, tasks[0].name, "join two classes")
    for task in tasks:
        classes = tuple(new if label == old else label for label in task.classes)
        if new not in task.classes:
            state = state.with_revision(task.name, classes=classes)
            continue
        exact_learner(state, task.name, "join two classes of one task")
        entries = state.ledger.entries.get(task.name)
        entries = entries and entries.relabelled(classes, sorted_labels(classes))
        state = with_sums(state, task.name, with_joined(task, old, new), entries)
    warn_of_look_alikes([new], state.knowledge.classes)
    if state.learner.independent_tasks:
        return state
    order = tuple(new if label == old else label for label in knowledge.classes)
    return State(state.snapshot.changed(class_order=order), state.learner)


def rename_task(state: State, old: str, new: str) -> State:
    old, new = state.knowledge.task(task_name(old)).name, task_name(new)
    if new == old:
        return state
    if any(task.name == new for task in state.knowledge.tasks):
        raise ModelError(f"the model already has a task named {new!r}, and tasks are not joined")
    snapshot = state.with_revision(old, name=new).snapshot
    for task in snapshot.manifest.tasks:
        if task.details.get("started_from") == old:  # so that forgetting it still names its heirs
            details = task.details | {"started_from": new}
            snapshot = snapshot.with_task(task.model_copy(update={"details": details}))
    return State(snapshot, state.learner)
