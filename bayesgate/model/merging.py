"""The rules by which several models become one, whatever their order and however often."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bayesgate.data.labels import check_class_count, warn_of_look_alikes
from bayesgate.errors import ModelError, warn
from bayesgate.model.readings import with_one_reading
from bayesgate.model.reducing import as_format_1
from bayesgate.model.state import State
from bayesgate.model.versions import Version, latest, own_name
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.manifest import TaskRecord
from bayesgate.types import counted


def merge_states(states: Sequence[State], origins: Sequence[str], preferred: int | None) -> State:
    """`origins` name the states in messages. In a conflict, the state at `preferred` wins."""
    states = with_one_reading(states)
    if old := [state.settings for state in states if state.settings.rule is None]:
        states = [as_format_1(state, old[0]) or state for state in states]
    _require_alike(states)
    manifests = [state.snapshot.manifest for state in states]
    forgotten = {identity for manifest in manifests for identity in manifest.forgotten}
    versions = defaultdict(list)
    for place, (state, origin) in enumerate(zip(states, origins, strict=True)):
        for task in state.snapshot.manifest.tasks:
            if task.lineage.id in forgotten:
                warn(f"the task {task.name!r} of {origin} is left out: it has been forgotten")
            else:
                versions[task.lineage.id].append(Version(task, state, origin, place == preferred))
    tasks = _with_one_kind_of_label(_named_apart([latest(v) for v in versions.values()]), states)
    snapshot = states[0].snapshot.changed(
        [blob for state in states for blob in state.snapshot.blobs.values()],
        tasks=tuple(tasks),
        forgotten=tuple(sorted(forgotten)),
        keeps_ledger=any(manifest.keeps_ledger for manifest in manifests),
    )
    for state in states:  # a calibration holds where the merge has added nothing to its model
        if not snapshot.manifest.calibration and state.snapshot.manifest.calibration:
            calibration = state.snapshot.manifest.calibration
            snapshot = snapshot.changed(state.snapshot.blobs.values(), calibration=calibration)
    merged = State(snapshot, states[0].learner)
    check_class_count(len(merged.knowledge.classes))
    warn_of_look_alikes(merged.knowledge.classes)
    _warn_of_double_counts(merged, states[0])
    return merged


def _require_alike(states: Sequence[State]) -> None:
    first = states[0]
    if not first.learner.independent_tasks:
        raise ModelError(
            f"models of the method {first.settings.method} cannot be merged with these options: "
            "each of their tasks builds on the earlier ones"
        )
    for state in states:
        refuse_damage(state.damage)
        if difference := first.whole_settings.difference(state.whole_settings):
            raise ModelError(f"cannot merge models that differ in {difference}")
        if state.snapshot.manifest.shared != first.snapshot.manifest.shared:
            raise ModelError("cannot merge models whose tasks build on different shared parts")


def _named_apart(tasks: Sequence[TaskRecord]) -> list[TaskRecord]:
    """Of unrelated tasks with one name the oldest keeps it, and the others get a + each."""
    uses = Counter(task.name for task in tasks)
    clashing = {own_name(task) for task in tasks if uses[task.name] > 1}
    places = [place for place, task in enumerate(tasks) if own_name(task) in clashing]
    taken = {task.name for task in tasks if own_name(task) not in clashing}
    by_age = sorted((tasks[p] for p in places), key=lambda t: (t.lineage.created, t.lineage.id))
    named = list(tasks)
    for place, task in zip(places, by_age, strict=True):
        name = own = own_name(task)
        while name in taken:
            name += "+"
        taken.add(name)
        if name != task.name:
            warn(f"two tasks are named {task.name!r}; the later one is now {name!r}")
        lineage = task.lineage.model_copy(update={"pluses": len(name) - len(own)})
        named[place] = task.model_copy(update={"name": name, "lineage": lineage})
    return named


def _with_one_kind_of_label(
    tasks: Sequence[TaskRecord], states: Sequence[State]
) -> list[TaskRecord]:
    """The folder name "7" stands for the class 7, where any of the models has that."""
    integers = {str(c): c for state in states for c in state.knowledge.classes if type(c) is int}
    return [
        task.model_copy(update={"classes": tuple(integers.get(str(c), c) for c in task.classes)})
        for task in tasks
    ]


def _warn_of_double_counts(merged: State, first: State) -> None:
    """Only of tasks that are new to the first model."""
    old = {task.lineage.id for task in first.snapshot.manifest.tasks}
    images: set[bytes] = set()
    sets: set[str] = set()
    for task in sorted(merged.snapshot.manifest.tasks, key=lambda t: t.lineage.id not in old):
        own = merged.ledger.entries[task.name].keys() if task.ledger else []
        twice = sum(task.counts) if task.data_digest in sets else sum(k in images for k in own)
        if twice and task.lineage.id not in old:
            warn(
                f"{counted(twice, 'image')} of {task.name!r} in another task too; they count twice"
            )
        images.update(own)
        sets.add(task.data_digest)
