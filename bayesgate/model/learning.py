"""The steps before and after a method learns a task."""

import itertools

from bayesgate.data.labelled import read_labelled
from bayesgate.distributed.sharding import require_agreement
from bayesgate.errors import ModelError, OptionError, warn
from bayesgate.learner import Learned, Lesson
from bayesgate.model.intake import Intake, take_in
from bayesgate.model.state import State, feature_cache
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.knowledge import task_name
from bayesgate.types import LabelledInput, Labels


def begin_task(
    state: State,
    data: LabelledInput,
    labels: "Labels | None",
    *,
    task: str | None,
    replace: bool,
    shared_layers: int | None,
    skip_unreadable: bool,
    cache: bool,
) -> tuple[State, Intake]:
    """The state to learn from, which lacks a task being replaced, and the checked lesson."""
    if shared_layers is not None and not state.learner.takes_shared_layers:
        raise OptionError(f"the method {state.settings.method} takes no shared_layers")
    labelled = read_labelled(data, labels)
    taken = {known.name for known in state.knowledge.tasks}
    numbered = (f"task-{n}" for n in itertools.count(len(taken) + 1))
    default = labelled.name or next(name for name in numbered if name not in taken)
    name = task_name(default if task is None else task)
    if name in taken and not replace:
        raise ModelError(
            f"the model already has a task named {name!r}: "
            "choose another name with --task, or swap that task with --replace"
        )
    if name in taken:
        state = forget_task(state, name)
    intake = take_in(
        labelled,
        name,
        state.knowledge,
        state.learner.gate_backbone,
        cache=feature_cache(cache),
        shared_layers=shared_layers,
        skip_unreadable=skip_unreadable,
    )
    require_agreement("images, labels and model", lambda: _identity(state, intake.lesson))
    return state, intake


def summarise(before: State, intake: Intake, learned: Learned) -> LearnSummary:
    lesson = intake.lesson
    return LearnSummary(
        task=lesson.name,
        classes=lesson.classes,
        images=len(lesson.images),
        known_classes=[label for label in lesson.classes if label in before.knowledge.counts],
        held_out_accuracy=learned.held_out_accuracy,
        collisions=learned.collisions,
        skipped=intake.skipped,
        notes=learned.notes,
    )


def forget_task(state: State, name: str) -> State:
    state, notes = state.without_task(task_name(name))
    for note in notes:
        warn(note)
    return state


def _identity(state: State, lesson: Lesson) -> str:
    """All that the outcome of a lesson depends on, which workers must have in common."""
    learned = [(t.name, t.classes, t.counts, t.data_digest) for t in state.knowledge.tasks]
    digests = [source.digest() for source in lesson.images.sources]
    labels = [lesson.classes[target] for target in lesson.targets]
    taught = (lesson.name, lesson.shared_layers, lesson.groups, labels, digests)
    return repr((state.settings, learned, taught))
