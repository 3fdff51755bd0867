"""`learn(update=True)`: adds what is new, moves what has another label, passes over the rest."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.labels import check_class_count, warn_of_look_alikes
from bayesgate.errors import ModelError
from bayesgate.model.editing import Removal, exact_learner, lacks_ledger, with_images
from bayesgate.model.forgetting import forget_task
from bayesgate.model.intake import Inspected, digests_of, inspect
from bayesgate.model.learning import LearnHow, intake_of, learn_task, require_same_work
from bayesgate.model.overlap import copies_in, name_copies, name_learned_twins
from bayesgate.model.state import State, feature_cache
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.damage import refuse_damage
from bayesgate.storage.knowledge import sorted_labels, task_name
from bayesgate.storage.ledger import Ledger, Place
from bayesgate.types import Label

_NAMELESS = "updates"


@dataclass
class _Plan:
    """In rows of the data."""

    added: list[int] = field(default_factory=list)
    moved: list[tuple[int, Place]] = field(default_factory=list)
    known: list[Place] = field(default_factory=list)


def update(state: State, labelled: LabelledImages, how: LearnHow) -> tuple[State, LearnSummary]:
    refuse_damage(state.damage)
    how.check(state)
    asked = None if how.task is None else task_name(how.task)
    _require_ledgers(state, asked)
    labels = state.knowledge.as_known(labelled.labels)
    check_class_count(len({*labels, *state.knowledge.classes}))
    images = state.images(labelled.sources, feature_cache(how.cache))
    plan = _plan(digests_of(images), labels, state.ledger)
    home = asked or _home(state, labelled.name, plan)
    summary = LearnSummary(
        task=home,
        classes=sorted_labels(labels),
        images=len(labels),
        known_classes=(),
        held_out_accuracy=None,
        collisions=(),
        skipped=(),
        notes=(),
        known=len(plan.known),
        unlabelled=labelled.unlabelled,
        updated=True,
    )
    if not plan.added and not plan.moved:
        return state, summary

    touched = {place.task for _, place in plan.moved} | ({home} if plan.added or asked else set())
    for name in sorted(touched & {known.name for known in state.knowledge.tasks}):
        exact_learner(state, name, "add or move single images")
        if how.shared_layers is not None and name == home:
            raise ModelError(f"an update cannot give {name!r} a branch; use --replace")
    wanted = sorted({*plan.added, *(row for row, _ in plan.moved)})
    backbone = state.learner.gate_backbone
    data, rows = inspect(
        images, labels, labelled.groups, backbone, skip_unreadable=how.skip_unreadable, rows=wanted
    )
    require_same_work(state, data, (home, asked))
    at = {row: position for position, row in enumerate(rows)}
    added = [at[row] for row in plan.added if row in at]
    moved = [(at[row], place) for row, place in plan.moved if row in at]
    arrivals = defaultdict(list, {home: added.copy()} if added else {})
    for row, place in moved:
        arrivals[asked or place.task].append(row)

    after, notes = _edited(state, data, moved, arrivals)
    notes += name_learned_twins(data.subset(added), state.ledger) if added else []
    if home in arrivals and all(known.name != home for known in state.knowledge.tasks):
        intake = intake_of(after, data.subset(arrivals[home]), home, how.shared_layers)
        after, new = learn_task(after, intake)
        notes += new.notes
        summary = replace(
            summary, held_out_accuracy=new.held_out_accuracy, collisions=new.collisions
        )
    return after, replace(
        summary,
        images=len(labels) - len(data.skipped),
        skipped=data.skipped,
        notes=notes,
        added=len(added),
        moved=len(moved),
        new_classes=state.knowledge.missing(after.knowledge.classes),
        classes_gone=after.knowledge.missing(state.knowledge.classes),
    )


def _require_ledgers(state: State, asked: str | None) -> None:
    lacking = state.ledger.lacking
    if not state.snapshot.manifest.keeps_ledger:
        raise ModelError(
            "this model was made without a ledger, so it cannot tell new images from known ones; "
            "learn new images as a task of their own, or a whole task again with --replace"
        )
    if asked in lacking or (asked is None and lacking):
        otherwise = ", or give --task a new name for images that are all new"
        raise lacks_ledger(state, [asked] if asked else lacking, otherwise)


def _plan(digests: Sequence[str | None], labels: Sequence[Label], ledger: Ledger) -> _Plan:
    """Copies are matched one for one, since the sums count each image given."""
    plan, rows_of = _Plan(), defaultdict(list)
    for row, digest in enumerate(digests):
        rows_of[digest].append(row)
    for digest, rows in rows_of.items():
        learned, unmatched = defaultdict(list), []
        for place in ledger.places(digest):
            learned[place.label].append(place)
        for row in rows:
            if learned[labels[row]]:
                plan.known.append(learned[labels[row]].pop())
            else:
                unmatched.append(row)
        given = {labels[row] for row in rows}
        if len(given) == 1:  # a correction holds for the copies that the data leaves out too
            learned.pop(*given)
            unmatched += rows[:1] * (sum(map(len, learned.values())) - len(unmatched))
        others = [place for places in learned.values() for place in places]
        plan.moved += zip(unmatched, others, strict=False)
        plan.added += unmatched[len(others) :]
    return plan


def _home(state: State, data_name: str | None, plan: _Plan) -> str:
    """The task for new images: the data's own, under its name or as the set that has grown."""
    tasks = {task.name: sum(task.counts) for task in state.knowledge.tasks}
    name = task_name(data_name) if data_name else None
    met = Counter(place.task for place in [*plan.known, *(place for _, place in plan.moved)])
    if name not in tasks:
        whole = [task for task, count in met.items() if count == tasks[task]]
        for candidates in (whole, [] if name else list(met), [] if name else list(tasks)):
            if len(candidates) == 1:
                return candidates[0]
    return name or _NAMELESS


def _edited(
    state: State,
    data: Inspected,
    moved: Sequence[tuple[int, Place]],
    arrivals: dict[str, list[int]],
) -> tuple[State, list[str]]:
    """The tasks that exist, after what leaves and joins them."""
    notes: list[str] = []
    for task in state.knowledge.tasks:
        leaving = [(row, place) for row, place in moved if place.task == task.name]
        new = data.subset(arrivals[task.name]) if task.name in arrivals else None
        if new:
            warn_of_look_alikes(set(new.labels), state.knowledge.classes)
            moved_rows = {row for row, _ in moved}
            fresh = data.subset(row for row in arrivals[task.name] if row not in moved_rows)
            notes += name_copies(fresh, copies_in(fresh)) if fresh else []
        if not new and len(leaving) == sum(task.counts):
            state = forget_task(state, task.name)
            notes.append(f"No image is left in the task {task.name!r}, so it is gone.")
        elif new or leaving:
            state = with_images(state, task.name, Removal.of(data.images, leaving), new)
    return state, notes
