"""Takes a task, a class or single images out of a model, as if they had never been learned."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesgate.data.fingerprints import near_pairs
from bayesgate.data.tags.judgements import in_words, names_in
from bayesgate.errors import ModelError, warn
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import Images
from bayesgate.model.edit.at_hand import Identified, identify, refuse_unreadable, subtractable
from bayesgate.model.edit.editing import (
    exact_learner,
    lacks_ledger,
    needing_images,
    with_only,
    without_class_in,
    without_places,
    without_task,
)
from bayesgate.model.state import State
from bayesgate.model.summary import ForgetSummary, ImageChange
from bayesgate.storage.corrections.class_edits import ClassEdit
from bayesgate.storage.corrections.marks import file_key
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.knowledge import task_name
from bayesgate.storage.ledger import Ledger, Place, short
from bayesgate.storage.versions.held_verdicts import without_forgotten_verdicts
from bayesgate.storage.versions.history import class_changes
from bayesgate.types import Label, counted, listed

_GIVE_REGIONS = (
    "Give the regions as they were learned: by their table or `boxes`, or with the same `tiles`, "
    "`stride` or `every`"
)


@dataclass(frozen=True)
class Forgetting:
    """`earlier` gives the ledgers of the model's earlier versions, which may hold an image too."""

    state: State
    images: Images  # those that were given
    cache: FeatureCache | None
    earlier: Callable[[], Sequence[Ledger]] = tuple

    def of_task(self, name: str) -> tuple[State, ForgetSummary]:
        name = self.state.knowledge.task(task_name(name)).name
        entries = self.state.ledger.entries.get(name)
        return self._ended(without_task(self.state, name), entries.keys() if entries else (), True)

    def of_images(self, task: str | None) -> tuple[State, ForgetSummary]:
        """Every learned copy of them goes, from all tasks or from `task`."""
        state, ledger = self.state, self.state.ledger
        refuse_damage(state.damage)
        only = None if task is None else state.knowledge.task(task_name(task)).name
        found = identify(self.images, [ledger, *self.earlier()], self.cache)
        places = [p for key in found.rows for p in ledger.places_of(key) if only in (None, p.task)]
        before = ledger.marks.cover(key or b"" for key in found.keys)
        unknown = [row for row in found.unknown if not before[row]]
        blind = [name for name in ledger.lacking if only in (None, name)]
        if blind and (unknown or not places):
            raise lacks_ledger(state, blind, ", or forget the whole task")
        refuse_unreadable(found, _way_without_files())
        if unsure := [row for row in found.unsure if not before[row]]:
            raise ModelError(
                f"nothing was forgotten: {listed(found.names(unsure))} may have been learned in "
                "other bytes, and several learned images look alike. Leave out with `exclude` "
                f"what was never learned; else {_way_without_files()}"
            )
        if not places and not before.any() and all(map(ledger.count, found.rows)):
            raise ModelError("none of these images has been learned, so nothing was forgotten")
        after = self._without(places, found)
        if unknown:
            names = listed(found.names(unknown))
            warn(f"{counted(len(unknown), 'image')} never learned, and passed over: {names}")
        if blind:
            warn(f"there is no ledger of {listed(blind)}; if these images are there too, they stay")
        _warn_of_copies(after, [ledger.entries[p.task].fingerprints[p.row] for p in places])
        resaved = [key for row in found.changed.values() if (key := found.keys[row])]
        after, summary = self._ended(
            after, [*found.rows, *resaved], False, _named(ledger, places, found)
        )
        return _with_files_marked(after, found), summary

    def of_class(self, label: Label, task: str | None) -> tuple[State, ForgetSummary]:
        """A task's scatter is pooled over its classes, so one class's share needs its images."""
        state, ledger = self.state, self.state.ledger
        refuse_damage(state.damage)
        tasks = state.knowledge.tasks if task is None else [state.knowledge.task(task_name(task))]
        if not (names := [each.name for each in tasks if label in each.classes]):
            raise ModelError(f"the task {task!r} has no class {label!r}")
        found = identify(self.images, [ledger], self.cache)
        places = places_of_class(state, label, names)
        after = without_class(state, label, names, found, self.cache)
        if label not in after.knowledge.counts:
            edits = (*after.snapshot.manifest.class_edits, ClassEdit.of(label, None))
            after = State(after.snapshot.changed(class_edits=edits), after.learner)
        keys = {*map(ledger.key, places)}
        resaved = [found.keys[row] for key, row in found.changed.items() if key in keys]
        named = _named(ledger, places, found)
        # An image that leaves with one of several labels may be learned anew, for another.
        with_task = state.learner.multi_label
        after, summary = self._ended(after, [*keys, *filter(None, resaved)], with_task, named)
        return after, replace(summary, label=label if with_task else None)

    def of_all_but(self, task: str) -> tuple[State, ForgetSummary]:
        """Adds up the given images anew, so that the others need no file."""
        state, ledger = self.state, self.state.ledger
        refuse_damage(state.damage)
        name = state.knowledge.task(task_name(task)).name
        exact_learner(state, name, "forget single images")
        if name in ledger.lacking:
            raise lacks_ledger(state, [name], ", or forget the whole task")
        found, places = identify(self.images, [ledger], None), ledger.places_in(name)
        if uncut := found.within.intersection(map(ledger.key, places)):
            files = listed(sorted({str(_name(key, found)) for key in uncut}))
            raise ModelError(
                f"nothing was forgotten: {counted(len(uncut), 'learned region')} of {files} would "
                f"go too. {_GIVE_REGIONS}"
            )
        exact = found.exact
        kept = [(exact[key], place) for place in places if (key := ledger.key(place)) in exact]
        if not kept:
            raise ModelError(f"{name!r} has learned none of these images, so nothing was forgotten")
        gone = {*map(ledger.key, places)} - exact.keys()
        return self._ended(
            with_only(state, name, self.images, kept) if gone else state, gone, False
        )

    def _without(self, places: Sequence[Place], found: Identified) -> State:
        ledger, needed = self.state.ledger, needing_images(self.state, places)
        sources = subtractable(self.state, map(ledger.key, needed), found, self.cache)
        if staying := [place for place in needed if ledger.key(place) not in sources]:
            rows = sorted({found.rows[ledger.key(place)] for place in staying})
            tasks = sorted({place.task for place in staying})
            if found.within.issuperset(map(ledger.key, staying)):
                files = sorted({found.images.sources[row].path or "an image" for row in rows})
                raise ModelError(
                    f"nothing was forgotten: regions of {listed(files)} were learned, and the "
                    f"cache lacks their features. {_GIVE_REGIONS}"
                )
            raise ModelError(
                f"nothing was forgotten: {listed(found.names(rows))} were learned, but have been "
                "changed or deleted since, and the cache lacks their features. Give the files as "
                f"they were learned, or {_way_without_files(tasks)}"
            )
        return without_places(self.state, places, sources, self.cache)

    def _ended(
        self,
        after: State,
        keys: Iterable[bytes],
        with_task: bool,
        named: Sequence[ImageChange] = (),
    ) -> tuple[State, ForgetSummary]:
        before, remaining = self.state.knowledge, {task.name for task in after.knowledge.tasks}
        gone = [task for task in self.state.snapshot.manifest.tasks if task.name not in remaining]
        ids = [task.lineage.id for task in gone if with_task]
        after = marked_forgotten(after, keys, with_task, ids, self.state)
        return after, ForgetSummary(
            images=before.images - after.knowledge.images,
            tasks_gone=[task.name for task in gone],
            classes_gone=after.knowledge.missing(before.classes),
            classes_left=len(after.knowledge.classes),
            changed_classes=class_changes(before.counts, after.knowledge.counts),
            changed_images=named,
        )


def marked_forgotten(
    state: State,
    keys: Iterable[bytes],
    with_task: bool,
    task_ids: Collection[str] = (),
    before: State | None = None,
) -> State:
    """Of an image that is still held, only the verdicts that went since `before` are forgotten."""
    snapshot, marks = state.snapshot, state.ledger.marks
    gone = [key for key in set(keys) if not state.ledger.count(key)]
    fresh = [
        key for key, marked in zip(gone, marks.cover(gone, with_task), strict=True) if not marked
    ]
    snapshot = snapshot.without_statements_on(gone).with_marks(marks.added(fresh, with_task))
    snapshot = without_forgotten_verdicts(snapshot, (before or state).snapshot)
    forgotten = tuple(sorted({*snapshot.manifest.forgotten, *task_ids}))
    return State(snapshot.changed(forgotten=forgotten), state.learner)


def _with_files_marked(state: State, found: Identified) -> State:
    """Or a forgotten slide would come back with another stride, or a new outline."""
    sources, marks = found.images.sources, state.ledger.marks
    swept = (k for k, row in found.exact.items() if sources[row].swept)
    files = {*map(file_key, {*found.within, *swept})} - {*map(file_key, state.ledger.keys())}
    return State(state.snapshot.with_marks(marks.added(files, False)), state.learner)


def places_of_class(state: State, label: Label, tasks: Iterable[str]) -> list[Place]:
    recorded = (name for name in tasks if name not in state.ledger.lacking)
    places = (place for name in recorded for place in state.ledger.places_in(name))
    return [place for place in places if label in names_in([place.label])]


def without_class(
    state: State, label: Label, tasks: Sequence[str], found: Identified, cache: FeatureCache | None
) -> State:
    needed = []
    for name in tasks:
        if len(state.knowledge.task(name).classes) == 1:
            state = without_task(state, name)
        elif rest := without_class_in(state, name, label):
            state = rest
        else:
            needed.append(name)
    if blind := [name for name in needed if name in state.ledger.lacking]:
        raise lacks_ledger(state, blind, ", or forget the whole task")
    places = places_of_class(state, label, needed)
    sources = subtractable(state, map(state.ledger.key, places), found, cache)
    if missing := sum(state.ledger.key(place) not in sources for place in places):
        some = f"; {missing} of them are not among those given" if len(found.images) else ""
        raise ModelError(
            f"to forget {label!r} exactly, give its {len(places)} images with `images`{some}. "
            f"Without them, {_way_without_files(needed)}"
        )
    return without_places(state, places, sources, cache)


def purge_cache(before: State, after: State) -> None:
    """Removes the forgotten images from this machine's cache, whatever model put them there."""
    if (cache := FeatureCache.from_environment()) is None:
        return
    kept, old = after.snapshot.manifest, before.snapshot.manifest
    unlisted = (task for task in old.tasks if task.name not in before.ledger.entries)
    counts = {task.lineage.id: task.images for task in kept.tasks}
    if any(counts.get(task.lineage.id, 0) < task.images for task in unlisted):
        cache.purge(None)  # nothing tells which images those were
    elif kept.marks:
        cache.purge(lambda digests: after.ledger.marks.cover(map(short, digests)))


def _way_without_files(tasks: Sequence[str] = ()) -> str:
    which = f" for {listed([*map(repr, tasks)])}" if tasks else ""
    return (
        f"forget the task with `all_but='FOLDER'`{which}, with all of the task's images that are "
        "to stay, or forget the whole task"
    )


def _named(ledger: Ledger, places: Sequence[Place], found: Identified) -> list[ImageChange]:
    rows = found.rows
    return [
        {"path": _name(key, found), "before": in_words(place.label), "after": None}
        for place in places
        if (key := ledger.key(place)) in rows
    ]


def _name(key: bytes, found: Identified) -> str | None:
    """Of a region that is known only by its file, the ledger does not tell the place."""
    source = found.images.sources[found.exact.get(key, found.changed.get(key, 0))]
    return source.path if key in found.within else source.name


def _warn_of_copies(state: State, gone: Sequence[np.ndarray]) -> None:
    for name, entries in state.ledger.entries.items() if gone else ():
        if left := len(set(near_pairs(entries.fingerprints, np.array(gone))[:, 0].tolist())):
            warn(
                f"the task {name!r} keeps {counted(left, 'image')} that may be re-encoded or "
                "resized copies of the forgotten ones; forget those files too"
            )
