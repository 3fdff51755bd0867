"""The review's server, asked as its page asks."""

import csv
import io
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import bayesgate
from bayesgate.cli.main import main
from bayesgate.web.review.app import review_app
from bayesgate.web.review.session import Session

pytestmark = pytest.mark.filterwarnings("ignore:with fewer than 5 images")


class Reviewer(httpx.Client):
    def overview(self):
        return self.get("api/overview").json()

    def queue(self, kind, **query):
        return [id for s in self.get(f"api/queue/{kind}", params=query).json() for id in s["ids"]]

    def cards(self, ids):
        return self.get("api/cards", params={"id": list(ids)}).json()["cards"]

    def ids_in(self, folder):
        cards = self.cards(range(self.overview()["total"]))
        return [card["id"] for card in cards if Path(card["path"]).parent.name == folder]

    def decide(self, ids, label="", action="labelled"):
        return self.post("api/decide", json={"action": action, "labels": dict.fromkeys(ids, label)})

    def learn(self):
        return self.post("api/learn").raise_for_status().json()["learned"]


@pytest.fixture
def review(model, pool, hosted, eventually):
    with ExitStack() as stack:

        def start(*images, **keywords):
            stack.close()
            session = Session(model, images or pool, {}, **keywords)
            url = stack.enter_context(hosted(review_app(session, "token")))
            client = Reviewer(base_url=f"{url}/token/", timeout=60, trust_env=False, verify=False)
            eventually(lambda: not session.reading)
            assert session.problem is None
            return stack.enter_context(client)

        yield start


def counts(model):
    tasks = bayesgate.load(model).info()["tasks"]
    return {t["name"]: dict(zip(t["classes"], t["counts"], strict=True)) for t in tasks}


def test_the_button_learns_what_the_table_would_teach(review, model, pool, table, tmp_path):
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
    assert client.queue("decided") == decided[::-1]
    assert not set(decided) & {*client.queue("suggested"), *client.queue("clusters")}
    assert (client.overview()["agreed"], client.overview()["judged"]) == (1, 2)


def test_undo_reaches_back_past_learning(review, model, pool, tmp_path):
    before = bayesgate.load(model).predict_proba(pool)
    client = review(pool, tmp_path / "learned")
    sevens, zeros = client.ids_in("digit-7"), client.ids_in("digit-0")
    (learned, *_) = [card["id"] for card in client.cards(zeros) if card["label"]]
    client.decide(sevens[:5], "seven")
    client.decide([learned], "seven")
    assert client.learn() == 6

    assert [card["label"] for card in client.post("api/undo").json()["cards"]] == ["digit-0"]
    assert [card["label"] for card in client.post("api/undo").json()["cards"]] == [""] * 5
    assert client.post("api/undo").status_code == 400
    assert client.learn() == 6
    assert client.queue("decided") == [learned]
    assert np.allclose(bayesgate.load(model).predict_proba(pool), before, atol=1e-4)


def test_what_was_renamed_or_forgotten_is_not_taught_again(review, model, eventually):
    client = review()
    sevens = client.ids_in("digit-7")[:6]
    client.decide(sevens, "seven")
    client.learn()
    edited = bayesgate.load(model)
    edited.rename("seven", "sept")
    edited.forget(images=[client.cards(sevens)[0]["path"]])
    edited.save(model)

    eventually(lambda: "sept" in [each["name"] for each in client.overview()["classes"]])
    assert [card["label"] for card in client.cards(sevens)] == ["", *["sept"] * 5]
    assert review().overview()["pending"] == 0


def test_a_table_mended_in_a_spreadsheet_meanwhile_keeps_the_mending(review, table, decisions):
    client = review()
    first, second, third = client.ids_in("digit-7")[:3]
    client.decide([first, second], "seven")
    rows = [{**row, "my note": "a;b"} for row in decisions()]
    rows[0]["label"] = "sieben "
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0])[::-1], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)

    client.decide([third], "seven")
    saved = [(row["label"], row["my note"]) for row in decisions()]
    assert saved == [("sieben", "a;b"), ("seven", "a;b"), ("seven", "")]
    assert client.cards([first])[0]["label"] == "sieben"


def test_a_decision_that_cannot_be_written_is_not_made(review, decisions, monkeypatch):
    client = review()
    client.decide([0], "digit-0")

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        refused = client.decide([1], "digit-0")
    assert refused.status_code == 400 and "No space left" in refused.text
    assert client.queue("decided") == [0] and len(decisions()) == 1
    assert [card["id"] for card in client.post("api/undo").json()["cards"]] == [0]


def test_awkward_files(review, model, pool, decisions):
    original, changed, *_ = sorted(pool.glob("digit-7/*"))
    shutil.copy(original, pool / "=copy, of it.png")
    (pool / "broken.png").write_bytes(b"no image")
    client = review()
    assert "broken.png: not a JPEG" in "".join(client.overview()["causes"])
    cards = client.cards(range(client.overview()["total"] - 2))
    (twin,) = [card["id"] for card in cards if card["copies"]]
    (other,) = [card["id"] for card in cards if card["path"] == str(changed)]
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
    assert "Not a directory" in refusal(model, pool, "--decisions", labels / "a.csv")
    assert "not a model" in refusal(pool, model)
    assert "no such file" in refusal(model, tmp_path / "absent")
    with Session(model, pool, {}).table.claimed():
        assert "another review" in refusal(model, pool)
