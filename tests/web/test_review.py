"""The review's server, asked as its page asks."""

import io
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import bayesgate
from bayesgate.cli.main import main
from bayesgate.web.review.session import Session

pytestmark = pytest.mark.filterwarnings("ignore:with fewer than 5 images")


def test_the_button_learns_what_the_table_would_teach(review, model, pool, table, tmp_path, counts):
    shutil.copytree(model, tmp_path / "other")
    client = review()
    client.decide(client.ids_in("digit-7")[:6], "=seven, “7”")
    client.decide(client.ids_in("digit-0")[:2], "Digit 0")
    client.decide(client.ids_in("digit-1")[:1], action="skipped")
    other = bayesgate.load(tmp_path / "other")
    other.learn(table, update=True)

    assert client.learn() == 8
    assert counts(model)["review"] == {"=seven, “7”": 6, "digit-0": 2}
    assert "'=seven" in table.read_text(encoding="utf-8")
    assert list(other.classes_) == list(bayesgate.load(model).classes_)
    assert np.allclose(
        other.predict_proba(pool), bayesgate.load(model).predict_proba(pool), atol=1e-4
    )
    assert (client.overview()["pending"], client.learn()) == (0, 0)


def test_a_class_queue_holds_the_models_answers_from_least_sure(review, model, pool):
    answers = bayesgate.predict(model, pool).query("label == 'digit-1'").sort_values("confidence")
    client = review()
    cards = client.cards(client.queue("class", label="digit-1"))
    assert {card["path"] for card in cards} == set(answers.path)
    shares = [card["answers"][0][1] for card in cards]
    assert shares == pytest.approx(list(answers.confidence), abs=1e-3)

    client.decide([cards[0]["id"]], "digit-1")
    client.decide([cards[1]["id"]], "digit-0")
    client.decide([cards[2]["id"]], action="skipped")
    decided = [card["id"] for card in cards[:3]]
    assert client.queue("class", label="digit-1") == [card["id"] for card in cards[3:]]
    assert (client.queue("decided"), client.queue("skipped")) == (decided[1::-1], decided[2:])
    assert not set(decided) & {*client.queue("suggested"), *client.queue("clusters")}
    assert (client.overview()["agreed"], client.overview()["judged"]) == (1, 2)


def test_undo_reaches_back_past_learning(review, model, pool, tmp_path):
    before = bayesgate.load(model).predict_proba(pool)
    client = review(pool, tmp_path / "learned")
    sevens, zeros = client.ids_in("digit-7"), client.ids_in("digit-0")
    (learned, *_) = [card["id"] for card in client.cards(zeros) if card["label"]]
    client.decide(sevens[:5], "seven", step="first")
    client.decide([learned], "seven", step="second")
    assert client.learn() == 6

    assert [card["label"] for card in client.undo("second")] == ["digit-0"]
    assert [card["label"] for card in client.undo("first")] == [""] * 5
    assert client.undo("first") == []
    lesson = client.post("api/learn").json()
    assert (lesson["learned"], lesson["removed"], lesson["gone"]) == (1, 5, ["seven"])
    assert client.queue("decided") == [learned]
    assert np.allclose(bayesgate.load(model).predict_proba(pool), before, atol=1e-4)


def test_undo_takes_back_its_own_step_and_no_later_word(review):
    client = review()
    client.decide([0, 1], "digit-0", step="first tab")
    client.decide([1, 2], "digit-1", step="second tab")
    assert [card["id"] for card in client.undo("first tab")] == [0]
    assert client.labels([0, 1, 2]) == ["", "digit-1", "digit-1"]


def test_a_decision_on_an_outdated_card_is_refused(review):
    client = review()
    client.decide([0], "tpyo")
    assert "changed elsewhere" in client.decide([0], "digit-1", seen={0: ""}).text
    client.rename("tpyo", "typo")
    assert "no class 'tpyo'" in client.decide([1], "tpyo", may_be_new=False).text
    assert client.labels([0, 1]) == ["typo", ""]


def test_labels_and_table_follow_a_renaming_and_a_joining(review, model, decisions, counts):
    client = review()
    sevens = client.ids_in("digit-7")
    client.decide(sevens[:5], "SEven")
    client.learn()
    client.decide(sevens[5:7], "seven", step="waiting")
    client.decide(sevens[7:9], "sven")

    assert client.rename("SEven", "seven") == "seven"
    assert client.rename("sven", "Seven") == "seven"
    assert [(row["label"], row["learned"]) for row in decisions()] == [
        *[("seven", "seven")] * 5,
        *[("seven", "")] * 4,
    ]
    *_, last = client.overview()["classes"]
    assert (last["name"], last["learned"], last["count"]) == ("seven", 5, 9)
    assert client.queue("labelled", label="seven") == sevens[8::-1]
    assert len(client.undo("waiting")) == 2
    client.rename("seven", "digit-1")
    assert client.learn() == 2
    assert counts(model)["review"] == {"digit-1": 7}


def test_a_class_keeps_its_key(review):
    client = review()
    for id, name in enumerate(["zebra", "ant", "8", *"bcdefg"]):
        client.decide([id], name)
    keys = ["digit-0", "digit-1", "digit-2", "zebra", "ant", "b", "c", "8", "d"]
    assert client.overview()["keys"] == keys
    client.learn()
    client.rename("ant", "wasp")
    client.post("api/key", json={"name": "g", "key": 1})
    assert review().overview()["keys"] == ["g", *keys[1:4], "wasp", *keys[5:]]


def test_a_new_class_is_offered_more_of_its_kind(review):
    client = review()
    sevens = client.ids_in("digit-7")
    client.decide(sevens[:2], "seven")
    assert client.post("api/learn").json()["new"] == ["seven"]
    won, near = (section["ids"] for section in client.get("api/queue/alike").json())
    assert not set(near) & {*won, *sevens[:2]}
    assert len(set(won[:10]) & set(sevens)) >= 7  # by chance, 2
    shares = [dict(card["answers"]) for card in client.cards(near)]
    odds = [each["seven"] / max(each.values()) for each in shares]
    assert odds[0] == max(odds) < 1 and np.median(odds[:10]) > np.median(odds)


def test_a_decision_that_cannot_be_written_is_not_made(review, decisions, monkeypatch):
    client = review()
    client.decide([0], "digit-0", step="saved")

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        refused = client.decide([1], "digit-0")
    assert refused.status_code == 400 and "No space left" in refused.text
    assert client.queue("decided") == [0] and len(decisions()) == 1
    assert [card["id"] for card in client.undo("saved")] == [0]


def test_awkward_files(review, model, pool, decisions, counts):
    original, changed, *_ = sorted(pool.glob("digit-7/*"))
    shutil.copy(original, pool / "=copy, of it.png")
    (pool / "broken.png").write_bytes(b"no image")
    client = review()
    assert "broken.png: not a JPEG" in "".join(client.overview()["causes"])
    cards = client.cards(range(client.overview()["total"] - 2))
    (twin,) = [card["id"] for card in cards if card["copies"]]
    (other,) = [card["id"] for card in cards if card["path"] == changed.as_posix()]
    client.decide([twin, other], "seven")
    assert len(decisions()) == 3

    changed.write_bytes(b"changed")
    assert changed.name in client.post("api/learn").json()["detail"]
    assert counts(model)["review"] == {"seven": 1}


def test_only_the_page_may_ask_and_only_for_the_given_images(review, pool, decisions):
    client = review()
    total = client.overview()["total"]
    shown = Image.open(io.BytesIO(client.get("images/0").content)).convert("L")
    given = Image.open(client.cards([0])[0]["path"])
    assert np.abs(np.asarray(shown, int) - np.asarray(given)).max() < 16
    assert "default-src 'self'" in client.get("").headers["Content-Security-Policy"]

    for route in (
        f"images/{total}",
        "images/-1",
        f"heat/{total}?label=a&rival=b",
        "page/..%2Fapp.py",
    ):
        assert client.get(route).status_code == 404
    assert client.decide([0, total], "a").status_code == 404
    for name in ("", " ", "a\0b", "a" * 101):
        assert client.decide([0], name).status_code == 400
    for path in ("/", "/wrong/", "/wrong/images/0", "/wrong/api/overview"):
        assert client.get(client.base_url.copy_with(path=path)).status_code == 403
    body = {"action": "skipped", "labels": {0: ""}}
    for headers in ({"Host": "example.invalid"}, {"Origin": "http://example.invalid"}):
        assert client.post("api/decide", json=body, headers=headers).status_code == 403
    assert decisions() == []


def test_the_command_refuses_what_it_cannot_review(model, pool, tmp_path):
    def refusal(*arguments):
        result = CliRunner().invoke(main, ["review", *map(str, arguments)])
        assert result.exit_code in (1, 2)
        return result.stderr

    labels = tmp_path / "labels.csv"
    labels.write_text("path,label\na.png,cat\n")
    assert "so it is kept" in refusal(model, pool, "--decisions", labels)
    assert labels.read_text() == "path,label\na.png,cat\n"
    assert ".csv" in refusal(model, pool, "--decisions", next(pool.glob("*/*")))
    assert "inside the model" in refusal(model, pool, "--decisions", model / "a.csv")
    below_a_file = "Not a directory" if os.name == "posix" else "cannot write"
    assert below_a_file in refusal(model, pool, "--decisions", labels / "a.csv")
    assert "not a model" in refusal(pool, model)
    assert "no such file" in refusal(model, tmp_path / "absent")
    with Session(model, pool, {}).table.claimed():
        assert "another review" in refusal(model, pool)


@pytest.mark.filterwarnings("ignore:the model has changed")
def test_the_page_says_that_learning_has_expired_a_rule(review, model, pool):
    ruled = bayesgate.load(model)
    ruled.calibrate(pool, recall={"digit-0": 0.5}, exclude="digit-7")
    ruled.save(model)
    client = review()
    client.decide(client.ids_in("digit-7")[:6], "seven")
    client.learn()
    assert "calibrate again" in client.overview()["problem"]
