"""The rules by which several models become one."""

from collections.abc import Sequence

from bayesgate.data.labels import check_class_count, warn_of_look_alikes
from bayesgate.errors import ModelError, warn
from bayesgate.model.state import State


def merge_states(states: Sequence[State]) -> State:
    first = states[0]
    if not first.learner.independent_tasks:
        raise ModelError(
            f"models of the method {first.settings.method} cannot be merged with these options: "
            "each of their tasks builds on the earlier ones"
        )
    tasks = {task.name: task for task in first.snapshot.manifest.tasks}
    known = first.knowledge
    for state in states[1:]:
        if difference := first.whole_settings.difference(state.whole_settings):
            raise ModelError(f"cannot merge models that differ in {difference}")
        if state.snapshot.manifest.shared != first.snapshot.manifest.shared:
            raise ModelError("cannot merge models whose tasks build on different shared parts")
        for task in state.snapshot.manifest.tasks:
            if task.name in tasks and tasks[task.name].data_digest == task.data_digest:
                if tasks[task.name].classes != task.classes:
                    raise ModelError(f"the models label the images of {task.name!r} differently")
                continue  # both sites started from one model
            if any(other.data_digest == task.data_digest for other in tasks.values()):
                warn(f"the images of {task.name!r} are in another task too; they count twice")
            name = task.name
            while name in tasks:
                name += "+"
            if name != task.name:
                warn(f"two tasks are named {task.name!r}; the later one is now {name!r}")
            classes = tuple(known.as_known(task.classes))
            tasks[name] = task.model_copy(update={"name": name, "classes": classes})
    blobs = [blob for state in states for blob in state.snapshot.blobs.values()]
    merged = State(first.snapshot.changed(blobs, tasks=tuple(tasks.values())), first.learner)
    check_class_count(len(merged.knowledge.classes))
    warn_of_look_alikes(merged.knowledge.classes)
    return merged
