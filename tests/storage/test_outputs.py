"""No output replaces an input, or a file of another kind."""

import os

import numpy as np
import pytest

import bayesgate
from bayesgate import BayesGateError
from bayesgate.storage.outputs import check_output


@pytest.fixture
def digits(real_digits, tmp_path):
    return real_digits.write(tmp_path / "digits", [0, 1], 5)


@pytest.mark.posix("symbolic links")
def test_a_report_replaces_only_a_page(toy_model, digits, tmp_path):
    model = toy_model()
    model.learn(digits)
    (table := tmp_path / "labels.csv").write_text("path,label\n")
    (link := tmp_path / "link.html").symlink_to(table)
    for victim in (min(digits.glob("*/*")), table, link):
        before = victim.read_bytes()
        for command in (model.predict, model.evaluate):
            with pytest.raises(BayesGateError, match="not an HTML page"):
                command(digits, report=victim)
        assert victim.read_bytes() == before
    for command, title in ((model.predict, "Predictions"), (model.evaluate, "Evaluation")):
        command(digits, report=tmp_path / "new" / "report")
        assert title in (tmp_path / "new" / "report").read_text()


def test_a_picture_is_not_written_over_one_of_the_images(digits, tmp_path):
    image = min(digits.glob("*/*"))
    for inputs in ([digits], [image], [b"bytes", None, str(digits / ".." / "digits")]):
        with pytest.raises(BayesGateError, match="one of the inputs"):
            check_output(image, "picture", inputs)
    check_output(image.rename(tmp_path / "sheet.png"), "picture", [digits])


def test_features_replace_only_features(tmp_path):
    np.savez(tmp_path / "features.npz", features=np.zeros(2), paths=["a", "b"])
    check_output(tmp_path / "features.npz", "arrays")
    np.savez(tmp_path / "data.npz", images=np.zeros(2), labels=[0, 1])
    with pytest.raises(BayesGateError, match="not a file of features"):
        check_output(tmp_path / "data.npz", "arrays")


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_contact_sheet_replaces_only_a_contact_sheet(toy_model, digits, tmp_path, suffix):
    for _ in range(2):
        sheet = bayesgate.preview(digits, tmp_path / f"sheet{suffix}", model=toy_model())
    sheet.save(photo := tmp_path / f"photo{suffix}")
    with pytest.raises(BayesGateError, match="not a contact sheet"):
        bayesgate.preview(digits, photo, model=toy_model())


def test_a_place_that_cannot_be_written_is_named(digits):
    with pytest.raises(BayesGateError, match="is a folder"):
        check_output(digits, "page")
    with pytest.raises(
        BayesGateError, match="Not a directory" if os.name == "posix" else "is no folder"
    ):
        check_output(min(digits.glob("*/*")) / "report.html", "page")
