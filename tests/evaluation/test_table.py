import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from bayesgate.evaluation.table import ScoredTable


def row(label, task="t"):
    return {"label": label, "task": task, "confidence": label and 0.5, "unknown": None}


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    scores, truth = random.random((200, 4)), random.integers(4, size=200)
    table = ScoredTable.of_scores(scores, np.arange(4), truth)
    assert table.accuracy == pytest.approx(accuracy_score(truth, scores.argmax(axis=1)))
    assert table.tally.images == dict(enumerate(np.bincount(truth)))


def test_unreadable_images_and_other_classes_are_left_out_and_7_is_not_text():
    rows = [row(7), row("7", "other"), row(None, None), row(7)]
    known = ScoredTable.of_rows(rows, [7, 7, 7, "fox"]).of_classes([7])
    assert (len(known), known.right) == (2, 1)
    assert list(known.routed({"t": [7], "other": ["7"]})) == [True, False]
    assert np.isnan(known.unknown_share) and np.isnan(known.of_classes([]).accuracy)
