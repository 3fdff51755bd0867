"""The decision rules alone, on evidence whose right answer is plain to see."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bayesgate.experts.uncertainty import Opinions
from bayesgate.methods.thesis.autbay import AutBay
from bayesgate.methods.thesis.autexp import AutExp
from bayesgate.methods.thesis.bayexp import BayExp
from bayesgate.methods.thesis.gated_predictor import Evidence

# Three images and three tasks. The autoencoders favour tasks 0, 0 and 1.
ERRORS = np.array([[1.0, 1.1, 5.0], [1.0, 4.0, 5.0], [3.0, 2.0, 5.0]], "float32")
ALEATORIC = np.array([[0.2, 0.1, 0.4], [0.5, 0.3, 0.1], [0.6, 0.4, 0.5]], "float32")
EPISTEMIC = np.array([[0.0, 0.01, 0.02], [0.02, 0.0, 0.01], [0.01, 0.02, 0.0]], "float32")
TASKS = [SimpleNamespace(details={"thresholds": {"total": 0.25, "epistemic": 0.015}})] * 3


def route(method, **options):
    """The rule's decision, and how often it asked each network about each image."""
    asked = np.zeros((3, 3), int)

    def ask(file, wanted):
        wanted = np.asarray(wanted)
        asked[wanted] += 1
        parts = np.ones((3, 3), "float32"), ALEATORIC, EPISTEMIC
        return Opinions(*((part * wanted)[..., None] for part in parts))

    learner = method(None, None, method.options_type.parse(options), seed=0)
    return learner.route(Evidence(TASKS, np.ones((3, 3), bool), ERRORS, ask)), asked


def test_autexp_takes_the_least_error_and_asks_no_network():
    decision, asked = route(AutExp)
    np.testing.assert_array_equal(decision.weights, np.eye(3)[[0, 0, 1]])
    np.testing.assert_array_equal(decision.novelty, [1, 1, 2])
    assert not asked.any()


@pytest.mark.parametrize(("measure", "chosen"), [("total", [1, 2, 1]), ("epistemic", [0, 1, 2])])
def test_bayexp_takes_the_least_uncertain(measure, chosen):
    decision, _ = route(BayExp, uncertainty=measure)
    np.testing.assert_array_equal(decision.weights, np.eye(3)[chosen])


@pytest.mark.parametrize(("measure", "chosen"), [("total", [0, 2, 1]), ("epistemic", [0, 1, 2])])
def test_autbay_asks_the_others_only_when_the_chosen_network_is_too_uncertain(measure, chosen):
    decision, asked = route(AutBay, uncertainty=measure)
    np.testing.assert_array_equal(decision.weights, np.eye(3)[chosen])
    np.testing.assert_array_equal(asked, [[1, 0, 0], [1, 1, 1], [1, 1, 1]])


def test_autbay_mixes_close_networks_that_are_sure_enough():
    decision, _ = route(AutBay, consult_margin=0.6)
    weights = np.asarray(decision.weights)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    assert weights[0, 0] / weights[0, 1] == pytest.approx(np.exp(0.1 / 2), rel=1e-5)
    np.testing.assert_array_equal(weights[1:], np.eye(3)[[2, 1]])


def test_the_manual_lists_every_option_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "research" / "methods.md").read_text()
    options = AutBay.options_type  # which has those of the other three
    for name, field in options.model_fields.items():
        default = "unset" if field.default is None else str(field.default).lower()
        assert f"| `{name}`{' *' * (name in options.adjustable)} | {default} |" in manual
