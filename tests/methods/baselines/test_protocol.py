"""What every comparison method must do, through the public classifier."""

import numpy as np
import pytest

from bayesgate.errors import ModelError, OptionError
from bayesgate.methods.baselines.catalogue import BASELINES

pytestmark = pytest.mark.research

METHODS = [name for name in BASELINES if not name.endswith("-gated")]
ONE_NETWORK = ["fine-tuning", "joint", "icarl", "eeil", "bic", "esgr", "dgr"]


@pytest.mark.parametrize("method", METHODS)
def test_a_named_task_is_answered_among_its_own_classes(method, stages, digits_8px):
    model = stages(method).after()
    assert model.classes_.tolist() == [0, 3, 5, 7, 9]
    probabilities = model.predict_proba(digits_8px.test(0, 3)[0], task="second")
    np.testing.assert_allclose(probabilities[:, [0, 1, 3]].sum(axis=1), 1, rtol=1e-6)
    assert not probabilities[:, [2, 4]].any()
    assert digits_8px.accuracy(model, [0, 3], "second") > 0.8


@pytest.mark.parametrize("method", ONE_NETWORK[1:])
def test_an_old_class_survives_without_the_tasks_name(method, stages, digits_8px):
    model = stages(method).after()
    assert digits_8px.accuracy(model, [5]) > 0.6  # fine-tuning's is 0
    assert digits_8px.accuracy(model, [0, 3, 5, 7]) > 0.75


@pytest.mark.parametrize("method", ["feature-extraction", "packnet", "piggyback"])
def test_an_old_tasks_outputs_stay_the_same_to_the_bit(method, stages, digits_8px):
    pixels, _ = digits_8px.test(0, 3, 5, 7)
    before = stages(method).before().predict_proba(pixels, task="first")
    after = stages(method).after().predict_proba(pixels, task="first")
    assert before.tobytes() == np.ascontiguousarray(after[:, 2:]).tobytes()


@pytest.mark.parametrize(
    ("method", "images"),
    [("joint", 327), ("icarl", 41), ("eeil", 41), ("bic", 41), ("esgr", 5), ("dgr", 0)],
)
def test_stored_images_are_counted_as_they_lie(method, images, stages, knowledge_of):
    knowledge = knowledge_of(stages(method).after())
    files = [*knowledge.shared.values(), *(f for t in knowledge.tasks for f in t.files.values())]
    assert sum(len(file.read().get("values", ())) for file in files) == images
    assert knowledge.tasks[-1].details["stored_images"] == images


@pytest.mark.parametrize("method", ONE_NETWORK)
def test_a_task_cannot_be_taken_out_of_shared_weights(method, stages):
    model = stages(method).after()
    with pytest.raises(ModelError, match="'second' cannot be taken out"):
        model.forget("second")
    assert len(model.info()["tasks"]) == 2


def test_forgetting_the_only_task_leaves_nothing(stages, knowledge_of):
    model = stages("icarl").before()
    model.forget("first")
    assert not knowledge_of(model).shared


@pytest.mark.parametrize("method", ["feature-extraction", "piggyback"])
def test_a_task_that_trained_the_body_goes_but_the_body_stays(method, stages, digits_8px):
    model = stages(method).after()
    pixels, _ = digits_8px.test(0, 3)
    before = model.predict_proba(pixels, task="second")[:, [0, 1, 3]]
    with pytest.warns(UserWarning, match="network trained on 'first' stays"):
        model.forget("first")
    np.testing.assert_allclose(model.predict_proba(pixels, task="second"), before, atol=1e-6)


def test_the_seed_decides_the_weights(stages, small_baseline, digits_8px, knowledge_of):
    model = small_baseline("fine-tuning")
    model.learn(*digits_8px.task("first"))
    earlier = knowledge_of(stages("fine-tuning").before())
    assert knowledge_of(model).shared["body"].digest == earlier.shared["body"].digest


@pytest.mark.parametrize(
    ("method", "options", "keywords", "error", "message"),
    [
        ("icarl", {"memory": 2}, {}, ModelError, "memory of 2 images .* 3 classes"),
        ("joint", {}, {"shared_layers": 3}, OptionError, "is for network=branch"),
        ("joint", {"network": "branch", "augment": True}, {}, OptionError, "augment needs pixels"),
    ],
)
def test_settings_that_cannot_work_are_refused(
    method, options, keywords, error, message, small_baseline, digits_8px
):
    with pytest.raises(error, match=message):
        small_baseline(method, **options).learn(*digits_8px.task("first"), **keywords)
