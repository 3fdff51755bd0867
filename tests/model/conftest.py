import numpy as np
import pytest


@pytest.fixture(scope="session")
def assert_same_model(real_digits):
    """Two models have the same classes and counts, and give the same answers."""
    questions = real_digits.take(range(10), 3, start=160)[0]

    def counts(model):
        found = {}
        for task in model.info()["tasks"]:
            for label, count in zip(task["classes"], task["counts"], strict=True):
                found[label] = found.get(label, 0) + count
        return found

    def check(one, other):
        assert counts(one) == counts(other)
        assert one.classes_.tolist() == other.classes_.tolist()
        ours, theirs = (m.predict_proba(questions, cache=True) for m in (one, other))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
        assert ours.argmax(axis=1).tolist() == theirs.argmax(axis=1).tolist()
        novelty = (m.predict(questions, cache=True)["novelty"] for m in (one, other))
        np.testing.assert_allclose(*novelty, rtol=1e-4)

    return check
