import numpy as np
import pytest

pytestmark = pytest.mark.research


def test_feature_extraction_adds_a_head_and_leaves_the_body(stages, knowledge_of, digits_8px):
    models = stages("feature-extraction")
    before, after = knowledge_of(models.before()), knowledge_of(models.after())
    assert after.shared["body"].digest == before.shared["body"].digest
    assert after.tasks[1].files["head"].read()["kernel"].shape == (64, 3)


def test_fine_tuning_moves_the_body_but_not_the_old_outputs(stages, knowledge_of):
    models = stages("fine-tuning")
    before, after = knowledge_of(models.before()).shared, knowledge_of(models.after()).shared
    assert after["body"].digest != before["body"].digest
    for name, old in before["head"].read().items():
        new = after["head"].read()[name]
        np.testing.assert_array_equal(new[..., [2, 4]], old[..., [0, 2]])  # 5 and 9
        assert not np.array_equal(new[..., 3], old[..., 1])  # 7 came again


def test_fine_tuning_forgets(stages, digits_8px):
    assert digits_8px.accuracy(stages("fine-tuning").before(), [5]) > 0.9
    assert digits_8px.accuracy(stages("fine-tuning").after(), [5]) < 0.1


def test_joint_training_starts_afresh_on_every_image(stages, digits_8px, skip_training):
    model = stages("joint").before()
    asked = skip_training()
    model.learn(*digits_8px.task("second"))
    ((_, data),) = asked
    assert np.bincount(data.targets).tolist() == [80, 80, 80, 86, 1]
    assert model.predict_proba(digits_8px.test(5)[0]).max() < 0.4
