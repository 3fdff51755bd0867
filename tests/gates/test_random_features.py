"""The option `random_features`. Each gate takes seconds to build, so the tests share models."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import bayesgate
from bayesgate.gates.gaussian_tasks import embed
from bayesgate.gates.random_features import widen


@pytest.fixture(scope="module")
def teach(small_model):
    def teach(random_features=True, **tasks):
        model = small_model(options={"random_features": random_features, "validation": 0})
        for name, (images, labels) in tasks.items():
            model.learn(images, labels, task=name)
        return model

    return teach


def test_their_products_follow_the_arc_cosine_kernel(real_digits):
    rows = embed(real_digits.images[:30].reshape(-1, 64) - real_digits.images.mean())
    angles = np.arccos((rows @ rows.T).clip(-1, 1))
    kernel = (np.sin(angles) + (np.pi - angles) * np.cos(angles)) / np.pi
    np.testing.assert_allclose(widen(rows) @ widen(rows).T, kernel, atol=0.04)


def test_the_projection_that_stored_models_rely_on_never_changes():
    positive = np.packbits(widen(np.eye(768)) > 0)
    assert hashlib.sha256(positive.tobytes()).hexdigest()[:16] == "f6daf6056bc7c77e"


def test_order_merging_removal_and_saving_keep_the_answers(teach, real_digits, tmp_path):
    questions, truth = real_digits.take(range(4), 10, start=60)
    lesson = real_digits.take(range(4), 20)
    expected = teach(all=lesson).predict(questions).drop(columns="task")

    here = teach(late=real_digits.take([1, 2, 3], 10, start=10), stray=real_digits.take([3, 7], 50))
    there = teach(early=real_digits.take(range(4), 10), zeros=real_digits.take([0], 10, start=10))
    merged = bayesgate.merge(here, there)
    merged.forget("stray")
    merged.save(tmp_path / "model")
    answers = bayesgate.load(tmp_path / "model").predict(questions).drop(columns="task")
    pd.testing.assert_frame_equal(answers, expected, atol=1e-4)

    plain = teach(random_features=False, all=lesson).predict(questions)
    assert (expected["label"] == truth).sum() >= (plain["label"] == truth).sum() - 2
    assert np.abs(expected["confidence"] - plain["confidence"]).max() > 0.01
    np.testing.assert_allclose(expected["novelty"], plain["novelty"])


def test_held_out_images_are_scored_and_then_learned(teach, real_digits, small_model):
    lesson = real_digits.take([0, 1], 20)
    held_out, whole = small_model(options={"random_features": True}), teach(all=lesson)
    assert held_out.learn(*lesson).held_out_accuracy >= 0.8
    questions, _ = real_digits.take(range(4), 3, start=60)
    np.testing.assert_allclose(
        held_out.predict_proba(questions), whole.predict_proba(questions), atol=1e-4
    )
