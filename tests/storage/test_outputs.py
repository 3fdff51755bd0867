"""No output replaces an input, or a file of another kind."""

import zipfile

import numpy as np
import pytest

from bayesgate import BayesGateError
from bayesgate.storage.outputs import check_output


@pytest.fixture
def digits(real_digits, tmp_path):
    return real_digits.write(tmp_path / "digits", [0, 1], 5)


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


def test_an_archive_of_images_is_no_file_of_arrays(tmp_path):
    np.savez(tmp_path / "features.npz", features=np.zeros(2))
    check_output(tmp_path / "features.npz", "arrays")
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr("cat/1.npy", b"")
    with pytest.raises(BayesGateError, match=r"not an \.npz"):
        check_output(tmp_path / "images.zip", "arrays")


def test_a_place_that_cannot_be_written_is_named(digits):
    with pytest.raises(BayesGateError, match="is a folder"):
        check_output(digits, "page")
    with pytest.raises(BayesGateError, match="Not a directory"):
        check_output(min(digits.glob("*/*")) / "report.html", "page")
