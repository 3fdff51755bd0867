"""Takes a task, a class or single images out of a model, as if they had never been learned."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesgate.data.fingerprints import near_pairs
from bayesgate.errors import DataError, ModelError, warn
from bayesgate.features.images import CHUNK, Images
from bayesgate.methods.default.editing import without_lone_image
from bayesgate.model.editing import Removal, exact_learner, lacks_ledger, with_images, with_sums
from bayesgate.model.intake import digests_of
from bayesgate.model.state import State
from bayesgate.model.summary import ForgetSummary
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.knowledge import task_name
from bayesgate.storage.ledger import Place
from bayesgate.types import Label, counted, listed


@dataclass(frozen=True)
class _Found:
    by_task: dict[str, list[tuple[int, Place]]]  # a row of the images, and where it was learned
    unknown: list[int]


def forget_task(state: State, name: str) -> State:
    state, notes = state.without_task(task_name(name))
    for note in notes:
        warn(note)
    return state


def forget_images(state: State, images: Images, task: str | None) -> State:
    """Every learned copy of them goes, from all tasks or from `task`."""
    refuse_damage(state.damage)
    only = None if task is None else state.knowledge.task(task_name(task)).name
    found = _find(state, images, only)
    blind = [name for name in state.ledger.lacking if only in (None, name)]
    if blind and (found.unknown or not found.by_task):
        raise lacks_ledger(state, blind, ", or forget the whole task")
    if not found.by_task:
        alike = _learned_in_other_bytes(state, images, found.unknown)
        raise ModelError(f"none of these images has been learned, so nothing was forgotten{alike}")
    gone = [state.ledger.entries[p.task].fingerprints[p.row] for p in _places(found)]
    for name, pairs in found.by_task.items():
        state = _without(state, name, images, pairs)
    if found.unknown:
        warn(
            f"{counted(len(found.unknown), 'image')} never learned, and passed over: "
            f"{listed(_names(images, found.unknown))}"
            f"{_learned_in_other_bytes(state, images, found.unknown)}"
        )
    if blind:
        warn(f"there is no ledger of {listed(blind)}; if these images are there too, they stay")
    for name, entries in state.ledger.entries.items():
        if left := len(set(near_pairs(entries.fingerprints, np.array(gone))[:, 0].tolist())):
            warn(
                f"the task {name!r} keeps {counted(left, 'image')} that may be re-encoded or "
                "resized copies of the forgotten ones; forget those files too"
            )
    return state


def forget_class(state: State, label: Label, images: Images, task: str | None) -> State:
    """A task's scatter is pooled over its classes, so one class's share needs its images."""
    refuse_damage(state.damage)
    tasks = state.knowledge.tasks if task is None else [state.knowledge.task(task_name(task))]
    counts = {t.name: t.counts[t.classes.index(label)] for t in tasks if label in t.classes}
    if not counts:
        raise ModelError(f"the task {task!r} has no class {label!r}")
    shared = [name for name in counts if len(state.knowledge.task(name).classes) > 1]
    for name in shared:
        exact_learner(state, name, "forget one class of a task")
    needed = [name for name in shared if counts[name] > 1]
    if blind := [name for name in needed if name in state.ledger.lacking]:
        raise lacks_ledger(state, blind, ", or forget the whole task")
    found = _find(state, images, None, must_read=False).by_task
    pairs = {name: [p for p in found.get(name, ()) if p[1].label == label] for name in needed}
    wanted, given = sum(counts[name] for name in needed), sum(map(len, pairs.values()))
    if given < wanted:
        missing = f"; {wanted - given} of them are not among those given" * bool(len(images))
        raise ModelError(
            f"to forget {label!r} exactly, give its {wanted} images with --images{missing}. "
            f"Without them, forget the whole of {listed([repr(name) for name in needed])}"
        )
    for name in counts:
        if name in needed:
            state = _without(state, name, images, pairs[name])
        elif name in shared:
            state = _without_lone_image(state, name, label)
        else:
            state = forget_task(state, name)
    return state


def forgotten_between(before: State, after: State) -> ForgetSummary:
    remaining = {task.name for task in after.knowledge.tasks}
    return ForgetSummary(
        images=before.knowledge.counts.total() - after.knowledge.counts.total(),
        tasks_gone=[task.name for task in before.knowledge.tasks if task.name not in remaining],
        classes_gone=after.knowledge.missing(before.knowledge.classes),
        classes_left=len(after.knowledge.classes),
    )


def _find(state: State, images: Images, only: str | None, must_read: bool = True) -> _Found:
    by_task, unknown, seen = defaultdict(list), [], set()
    for row, digest in enumerate(digests_of(images)):
        if digest is None and must_read:
            loaded = images.subset([row]).load()
            loaded.digests()
            (name,) = _names(images, [row])
            raise DataError(f"cannot read {name} ({loaded.errors[0]}), so nothing was forgotten")
        if digest not in seen:
            seen.add(digest)
            places = [place for place in state.ledger.places(digest) if only in (None, place.task)]
            for place in places:
                by_task[place.task].append((row, place))
            unknown += [] if places else [row]
    return _Found(dict(by_task), unknown)


def _places(found: _Found) -> list[Place]:
    return [place for pairs in found.by_task.values() for _, place in pairs]


def _without(state: State, name: str, images: Images, pairs: Sequence[tuple[int, Place]]) -> State:
    if len(pairs) == sum(state.knowledge.task(name).counts):
        return forget_task(state, name)
    return with_images(state, name, Removal.of(images, pairs), None)


def _without_lone_image(state: State, name: str, label: Label) -> State:
    task, entries = state.knowledge.task(name), state.ledger.entries.get(name)
    if entries is not None:
        others = [each for each in task.classes if each != label]
        entries = entries[entries.labels != task.classes.index(label)]
        entries = entries.relabelled(task.classes, others)
    return with_sums(state, name, without_lone_image(task, label), entries)


def _learned_in_other_bytes(state: State, images: Images, rows: Sequence[int]) -> str:
    if not rows:
        return ""
    chunks = images.subset(rows).chunks(CHUNK)
    fingerprints = np.concatenate([chunk.load(facts=True).fingerprints() for chunk in chunks])
    alike = np.array(rows)[state.ledger.resembles(fingerprints)].tolist()
    return (
        f". These look like learned images, which stay until the very files that were learned "
        f"are given: {listed(_names(images, alike))}"
    ) * bool(alike)


def _names(images: Images, rows: Sequence[int]) -> list[str]:
    return [images.sources[row].path or f"image {row}" for row in rows]
