import pytest
import yaml


@pytest.fixture(scope="session")
def write_digits(real_digits):
    """Writes some digits as a data set: `train` and `test` folders of class folders."""

    def write(folder, classes, train, test):
        real_digits.write(folder / "train", classes, train)
        real_digits.write(folder / "test", classes, test, start=train)
        return folder

    return write


@pytest.fixture(scope="session")
def digit_folder(write_digits, tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("data") / "digits", range(6), train=10, test=5)


@pytest.fixture
def config_file(tmp_path, digit_folder):
    """Writes a config for the six digits in three tasks, with some keys replaced."""

    def write(**keys):
        defaults = {
            "data": str(digit_folder),
            "tasks": 3,
            "backbone": "resnet18",
            "image_size": 32,
            "methods": ["bayesgate"],
        }
        path = tmp_path / "trial.yaml"
        path.write_text(yaml.safe_dump(defaults | keys))
        return path

    return write
