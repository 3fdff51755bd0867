"""Images of a new task that are copies of each other, or that the model has learned before."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import PurePath

import numpy as np
from PIL import Image

from bayesgate.curation.copies import Copies
from bayesgate.data.fingerprints import linked
from bayesgate.data.labelled import LabelledImages
from bayesgate.data.splits import NEVER_HELD
from bayesgate.data.tags.judgements import disagreement, in_words, overlap
from bayesgate.errors import DataError, warn
from bayesgate.model.learn.intake import Inspected
from bayesgate.storage.ledger import Ledger
from bayesgate.types import Label, counted, listed

_STRAY_SHARE, _STRAYS = 0.05, 2  # so few copies in other classes' folders are mistakes


def refuse_several_labels(data: LabelledImages, digests: Sequence[str | None]) -> None:
    """Refuses class folders that give an image its labels by holding a copy in each."""
    if not data.in_class_folders or data.single_label:
        return
    copies: dict[str, dict[Label, str]] = defaultdict(dict)
    for digest, label, source in zip(digests, data.labels, data.sources, strict=True):
        copies[digest or str(source.name)][label] = str(source.name)
    several = [paths for paths in copies.values() if len(paths) > 1]
    one_name = any(len({PurePath(p).name for p in each.values()}) == 1 for each in several)
    if len(several) >= _STRAY_SHARE * len(copies) and (one_name or len(several) > _STRAYS):
        raise DataError(
            f"{len(several)} of {len(copies)} images lie in several class folders, such as "
            f"{' = '.join(several[0].values())}. If an image may have several labels, learn a new "
            "model with `multi_label=True`; else remove the wrong copies, or add "
            "`single_label=True` to learn each as it lies"
        )


def copies_in(data: Inspected) -> Copies:
    """Images that are not at hand are not read again, and so stay mere lookalikes."""
    images = data.images

    def picture(row: int) -> Image.Image:
        return images.sources[row].open(images.reading)

    return Copies.among(data.digests, data.fingerprints, picture if images.at_hand else None)


def validation_groups(data: Inspected, copies: Copies, ledger: Ledger) -> Sequence[str] | None:
    """Groups that also keep copies together, and hold out nothing that has been learned."""
    pairs = _equal_pairs(copies.original.tolist())
    alike = ledger.resembles(data.fingerprints)
    if data.images.at_hand:  # Where other pictures share an image's fingerprint, it proves nothing.
        alike &= ~copies.has_lookalike
    else:  # A lookalike may be a copy.
        pairs = np.vstack([pairs, copies.lookalikes])
    learned = ledger.knows(data.digests) | alike
    if data.groups:
        learned |= ledger.shares_group(data.groups)
    if not len(pairs) and not learned.any():
        return data.groups
    first = linked(len(data), np.vstack([pairs, _equal_pairs(data.groups or ())])).tolist()
    kept = {first[row] for row in np.flatnonzero(learned)}
    return [NEVER_HELD if group in kept else str(group) for group in first]


def name_copies(data: Inspected, found: Copies) -> list[str]:
    """Warns of one image under two labels, and returns a sentence about other copies."""
    sets = defaultdict(list)
    for row, first in enumerate(found.original.tolist()):
        sets[first].append(row)
    copies, conflicts = [], []
    for rows in (rows for rows in sets.values() if len(rows) > 1):
        by_label = {data.labels[row]: row for row in reversed(rows)}
        if any(disagreement(data.labels[rows[0]], label) for label in by_label):
            shown = sorted(by_label.values())[:3]
            conflicts.append(
                " = ".join(f"{data.names[r]} ({in_words(data.labels[r])})" for r in shown)
            )
        else:
            more = f" and {len(rows) - 2} like them" if len(rows) > 2 else ""
            copies.append(" = ".join(data.names[row] for row in rows[:2]) + more)
    _warn_of_two_labels(conflicts)
    notes = [f"Copies, each of which counts as given: {listed(copies)}."] if copies else []
    if not data.images.at_hand and len(alike := np.flatnonzero(found.has_lookalike)):
        names = listed([data.names[row] for row in alike.tolist()])
        notes.append(f"These look like each other; check tells which are copies: {names}.")
    return notes


def warn_of_learned(data: Inspected, ledger: Ledger, same_digest: Iterable[str]) -> None:
    """`same_digest` names the tasks that are known, with or without a ledger, to be all `data`."""
    tasks: Counter[str] = Counter(dict.fromkeys(set(same_digest) & {*ledger.lacking}, len(data)))
    for digest, label in zip(data.digests, data.labels, strict=True):
        tasks.update({place.task for place in ledger.places(digest) if overlap(place.label, label)})
    for task, count in tasks.items():
        which = "these images" if count == len(data) else f"{count} of these images"
        warn(
            f"{which} were already learned as the task {task!r}; they count twice, "
            "which learning with `update=True` avoids"
        )
    if relabelled := [f"{name} (was {old})" for name, _, old in _relabelled(data, ledger)]:
        warn(
            f"{counted(len(relabelled), 'image')} learned before under another label, which "
            f"stays too; learning with `update=True` and `overrule=True` corrects "
            f"labels: {listed(relabelled)}"
        )


def name_learned_twins(added: Inspected, ledger: Ledger) -> list[str]:
    """Warns where an added image now has two labels, and returns a sentence about likely copies."""
    relabelled = _relabelled(added, ledger)
    _warn_of_two_labels([f"{name} ({new}, and {old} before)" for name, new, old in relabelled])
    alike = ledger.resembles(added.fingerprints) & ~ledger.knows(added.digests)
    if not alike.any():
        return []
    names = listed([added.names[row] for row in np.flatnonzero(alike).tolist()])
    return [f"These look like learned images, which stay too, under their own labels: {names}."]


def _warn_of_two_labels(images: list[str]) -> None:
    if images:
        warn(
            f"{counted(len(images), 'image')} with a copy under another label; "
            f"both labels are learned: {listed(images)}"
        )


def _relabelled(data: Inspected, ledger: Ledger) -> Iterator[tuple[str, Label, Label]]:
    """Each image that was learned under another label: its name, its label now, and that one."""
    for digest, label, name in zip(data.digests, data.labels, data.names, strict=True):
        differing = (disagreement(label, place.label) for place in ledger.places(digest))
        if answers := next(filter(None, differing), None):
            yield name, *answers


def _equal_pairs(values: Iterable[Hashable]) -> np.ndarray:
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(value, row), row) for row, value in enumerate(values)]
    return np.array([pair for pair in pairs if pair[0] != pair[1]], int).reshape(-1, 2)
