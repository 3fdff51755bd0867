"""Holding out part of the training images for validation."""

from collections.abc import Sequence

import numpy as np

from bayesgate.errors import OptionError

NEVER_HELD = "\0never held"  # the name of a group


def holdout(
    targets: Sequence[str | int] | np.ndarray,
    fraction: float,
    seed: int,
    groups: Sequence[str] | np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted (training, held) indices, with about `fraction` of each class held.

    A group stays whole and every class keeps a training image, so that none may be held.
    """
    if not 0 <= fraction < 1:
        raise OptionError(f"the held-out share must be at least 0 and under 1, not {fraction}")
    _, classes, sizes = np.unique(np.asarray(targets), return_inverse=True, return_counts=True)
    quotas = np.minimum(np.floor(sizes * fraction + 0.5).astype(int), sizes - 1)
    random = np.random.default_rng(seed)
    held = np.zeros(len(classes), bool)
    if groups is None:
        for members, quota in zip(_members(classes), quotas, strict=True):
            held[random.permutation(members)[:quota]] = True
    else:
        in_group = _members(np.unique(np.asarray(groups, object), return_inverse=True)[1])
        shuffled = [in_group[index] for index in random.permutation(len(in_group))]
        free = [group for group in shuffled if groups[group[0]] != NEVER_HELD]
        for group in _groups_to_hold(free, classes, sizes, quotas):
            held[group] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def _members(codes: np.ndarray) -> list[np.ndarray]:
    """The indices that hold each of the codes 0, 1, 2..."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))[:-1]


def _groups_to_hold(
    groups: list[np.ndarray], classes: np.ndarray, sizes: np.ndarray, quotas: np.ndarray
) -> list[np.ndarray]:
    held = np.zeros_like(sizes)
    chosen, passed = [], []
    for group in groups:
        present, counts = np.unique(classes[group], return_counts=True)
        short = quotas[present] - held[present]
        nearer_quotas = ((short - counts) ** 2).sum() < (short**2).sum()
        if nearer_quotas and (held[present] + counts < sizes[present]).all():
            held[present] += counts
            chosen.append(group)
        else:
            passed.append((group, present, counts))
    # Where every group overshoots, as with two patients a class, holding too much beats nothing.
    for group, present, counts in sorted(passed, key=lambda item: len(item[0])):
        wanted = ((held[present] == 0) & (quotas[present] > 0)).any()
        after = held[present] + counts
        if wanted and (after < sizes[present]).all() and 2 * after.sum() <= sizes[present].sum():
            held[present] = after
            chosen.append(group)
    return chosen
