from pathlib import Path

import pytest
import yaml

import experiments
from bayesgate import OptionError
from bayesgate.methods.registry import learner_class
from experiments.config import load_config
from experiments.probe import PROBE_NAME

SHIPPED = sorted((Path(experiments.__file__).parent / "configs").glob("*.yaml"))


def test_a_profile_replaces_keys_and_an_override_replaces_the_profile(config_file):
    path = config_file(seeds=[1], profiles={"quick": {"seeds": [2], "tasks": 2}})
    config = load_config(path, "quick", {"tasks": [4, 5]})
    assert (config.seeds, config.task_counts) == ([2], [4, 5])
    assert config.title(4) == "trial-4tasks-quick"


def test_a_method_inherits_the_network_unless_it_has_its_own(config_file):
    methods = ["bayesgate", {"method": "autexp", "label": "large", "image_size": 64}]
    plain, large = load_config(config_file(methods=methods), "full").methods
    assert (plain.label, plain.backbone, plain.image_size) == ("bayesgate", "resnet18", 32)
    assert (large.label, large.backbone, large.image_size) == ("large", "resnet18", 64)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"seed": 1}, "seed: Extra inputs"),
        ({"tasks": 0}, "greater than 0"),
        ({"tasks": None}, "number of `tasks`"),
        ({"data": ["a", "b"]}, "a data set a task"),
        ({"methods": ["autexp", "autexp"]}, "label of its own"),
        ({"methods": [{"method": "autexp", "label": "=SUM(A1)"}]}, "methods.0.label"),
        ({"methods": [{"label": "nameless"}]}, "methods.0.method"),
        ({"profiles": {"quick": {}}}, "no profile 'full'"),
    ],
)
def test_a_mistake_is_named(config_file, keys, cause):
    with pytest.raises(OptionError, match=cause):
        load_config(config_file(**keys), "full")


@pytest.mark.parametrize("text", ["", "- a list", "data: [", "data: !!python/name:os.getcwd"])
def test_a_file_that_is_no_config_is_refused_in_one_line(tmp_path, text):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(OptionError, match=r"bad\.yaml") as raised:
        load_config(tmp_path / "bad.yaml", "full")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_shipped_profile_gives_its_methods_options_that_they_have(path):
    for profile in yaml.safe_load(path.read_text()).get("profiles", ["full"]):
        for entry in load_config(path, profile).methods:
            if entry.method != PROBE_NAME:
                options = learner_class(entry.method).options_type.parse(entry.options)
                listing = entry.options.get("uncertainty") == "top-class"
                implied = {"bayesian_penalty"} if listing else set()
                assert options.model_fields_set == set(entry.options) | implied
