import numpy as np
import pytest

from bayesgate.errors import OptionError
from bayesgate.methods.baselines.catalogue import BASELINES
from bayesgate.methods.registry import learner_class

pytestmark = pytest.mark.research


def test_only_the_ungated_masking_methods_need_the_tasks_name(stages, digits_8px):
    marked = [name for name in BASELINES if learner_class(name).needs_task_name]
    assert marked == ["packnet", "piggyback"]
    with pytest.raises(OptionError, match="must be told the task's name"):
        stages("packnet").after().predict(digits_8px.test(5)[0])
    assert digits_8px.accuracy(stages("packnet").before(), [5, 7]) > 0.9  # its only task


@pytest.mark.filterwarnings("ignore:with fewer than")
@pytest.mark.parametrize("method", ["packnet", "piggyback"])
def test_the_gate_sends_an_image_to_its_own_tasks_network(stages, digits_8px, method):
    model = stages(f"{method}-gated").after()
    for digit, task in [(5, "first"), (0, "second")]:
        pixels, _ = digits_8px.test(digit)
        told = stages(method).after().predict_proba(pixels, task=task)
        same = np.isclose(model.predict_proba(pixels), told, atol=1e-5).all(axis=1)
        assert same.mean() > 0.75
