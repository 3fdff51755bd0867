import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

import bayesgate
from bayesgate.cli.main import main
from bayesgate.web.service.app import service_app
from bayesgate.web.service.uploads import Limits
from bayesgate.web.service.watching import WatchedModel


@pytest.fixture
def folder(toy_model, real_digits, tmp_path):
    model = toy_model()
    model.learn(real_digits.write(tmp_path / "low", range(3)))
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def files(real_digits, tmp_path):
    return sorted(real_digits.write(tmp_path / "new", range(3), 2, start=50).glob("*/*"))


@pytest.fixture
def serve(folder, hosted):
    with ExitStack() as stack:

        def start(token=None, **limits):
            limits = Limits(**{"upload_bytes": 10**6, "queued_requests": 64, **limits})
            url = stack.enter_context(hosted(service_app(WatchedModel(folder, {}), limits, token)))
            client = httpx.Client(base_url=url, timeout=60, trust_env=False)
            return stack.enter_context(client)

        yield start


def begin_upload(url, body):
    """A request whose last byte is still to come."""
    connection = HTTPConnection(url.host, url.port, timeout=60)
    connection.putrequest("POST", "/predict")
    connection.putheader("Content-Length", len(body))
    connection.endheaders(body[:-1])
    return closing(connection)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == f"bayesgate_{name}" and s.labels == labels)


def test_raw_bytes_and_multipart_give_the_rows_of_predict(serve, folder, files):
    client = serve()
    expected = list(bayesgate.predict_iter(folder, files, top_k=2, cache=False))

    raw = client.post("/predict?top_k=2", content=files[0].read_bytes())
    several = client.post(
        "/predict?top_k=2", files=[("images", (file.name, file.read_bytes())) for file in files]
    )

    assert raw.json() == [pytest.approx({**expected[0], "path": None}, abs=1e-4)]
    assert several.json() == [
        pytest.approx({**row, "path": file.name}, abs=1e-4)
        for row, file in zip(expected, files, strict=True)
    ]
    assert metric(client, "requests_total", status="200") == 2
    assert metric(client, "confidence_count") == 1 + len(files)


def test_a_bad_image_is_named_and_the_others_are_answered(serve, files):
    sent = [("images", ("a.png", files[0].read_bytes())), ("images", ("b.png", b"no image"))]
    answer = serve().post("/predict", files=sent)
    good, bad = answer.json()
    assert answer.status_code == 422
    assert good["label"] and not good["error"]
    assert bad["path"] == "b.png" and "not a JPEG" in bad["error"]


def test_what_cannot_be_answered_gets_its_cause(serve, files):
    client, image = serve(images_per_request=2), files[0].read_bytes()
    cases = [
        (422, "empty", "", {"content": b""}),
        (422, "not a JPEG", "", {"content": str(files[0])}),
        (415, "paths", "", {"json": {"path": str(files[0])}}),
        (400, "paths", "", {"files": {"path": (None, str(files[0]))}}),
        (413, "1 MB", "", {"content": bytes(10**6 + 1)}),
        (413, "1 MB", "", {"content": iter([bytes(10**6), b"0"])}),
        (413, "Too many", "", {"files": [("images", ("a.png", image))] * 3}),
        (400, "no task named", "?task=absent", {"content": image}),
        (400, "top_k", "?top_k=0", {"content": image}),
        (400, "calibrat", "?coverage=0.9", {"content": image}),
        (400, "coverage", "?each_class=true", {"content": image}),
        (400, "url", "?url=photo.jpg", {"content": image}),
    ]
    for status, cause, query, request in cases:
        answer = client.post(f"/predict{query}", **request)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert client.post("/predict", content=image).status_code == 200


def test_a_full_queue_refuses_at_once_and_recovers(serve, files, eventually):
    client, image = serve(queued_requests=1), files[0].read_bytes()
    with begin_upload(client.base_url, image) as slow:
        eventually(lambda: metric(client, "queued_requests") == 1)
        refused = client.post("/predict", content=image)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert client.get("/health").status_code == 200
        slow.send(image[-1:])
        assert slow.getresponse().status == 200
    assert client.post("/predict", content=image).status_code == 200


def test_an_upload_that_stalls_loses_its_place(serve, files):
    client = serve(queued_requests=1, upload_seconds=0.1)
    with begin_upload(client.base_url, files[0].read_bytes()) as stalled:
        assert stalled.getresponse().status == 408
    assert metric(client, "queued_requests") == 0


def test_no_request_is_lost_while_the_model_changes(serve, folder, files, real_digits, eventually):
    client, done = serve(), threading.Event()

    def keep_asking(file):
        answers = []
        while not done.is_set():
            answers.append(client.post("/predict?top_k=9", content=file.read_bytes()))
        return answers

    model = bayesgate.load(folder)
    with ThreadPoolExecutor(4) as clients:
        asked = [clients.submit(keep_asking, file) for file in files[:4]]
        try:
            eventually(lambda: metric(client, "requests_total", status="200"))
            model.learn(*real_digits.take([7], 10), task="more")
            model.save(folder)
            eventually(lambda: metric(client, "model_reloads_total") == 1)
            so_far = metric(client, "requests_total", status="200")
            eventually(lambda: metric(client, "requests_total", status="200") > so_far + 4)
        finally:
            done.set()
    answers = [answer for each in asked for answer in each.result()]
    assert {answer.status_code for answer in answers} == {200}
    knows_four = {(a.headers["Model-Revision"], "label_4" in a.json()[0]) for a in answers}
    assert sorted(four for _, four in knows_four) == [False, True]
    assert len({revision for revision, _ in knows_four}) == 2


def test_a_damaged_model_is_passed_over_until_it_is_whole(
    serve, folder, files, real_digits, tmp_path, eventually
):
    client = serve()
    model = bayesgate.load(folder)
    model.learn(*real_digits.take([7], 10), task="more")
    model.save(tmp_path / "next")
    added = [f for f in tmp_path.glob("next/files/*") if not (folder / "files" / f.name).exists()]
    for file in added:
        (folder / "files" / file.name).write_bytes(bytes(file.stat().st_size))
    (tmp_path / "next" / "manifest.json").replace(folder / "manifest.json")

    eventually(lambda: client.get("/health").json()["status"] == "stale")
    info = client.get("/info").json()
    assert "damaged" in info["problem"] and len(info["tasks"]) == 1
    assert metric(client, "model_stale") == 1
    assert client.post("/predict", content=files[0].read_bytes()).status_code == 200

    for file in added:
        shutil.copy(file, folder / "files")
    eventually(lambda: client.get("/health").json()["status"] == "ok")
    assert len(client.get("/info").json()["tasks"]) == 2


def test_an_undo_brings_back_the_earlier_answers(serve, folder, files, eventually):
    client, model = serve(), bayesgate.load(folder)

    def answer():
        return client.post("/predict", content=files[0].read_bytes()).json()

    before = answer()
    model.rename(before[0]["label"], "mistake")
    model.save(folder)
    eventually(lambda: answer()[0]["label"] == "mistake")
    bayesgate.undo(folder)
    eventually(lambda: answer() == before)


def test_what_is_forgotten_stops_answering(serve, folder, files, eventually):
    client, model = serve(), bayesgate.load(folder)
    model.forget("low")
    model.save(folder)
    eventually(lambda: client.get("/health").status_code == 503)
    assert client.post("/predict", content=files[0].read_bytes()).status_code == 503


def test_without_a_token_only_this_machine_and_no_other_site_may_ask(serve):
    client = serve()
    assert client.get("/info", headers={"Host": "localhost:9"}).status_code == 200
    assert client.get("/info", headers={"Host": "example.invalid"}).status_code == 403
    assert client.post("/predict", headers={"Origin": "http://example.invalid"}).status_code == 403


def test_a_token_guards_all_but_health_and_the_description(serve):
    client = serve(token="sesame")
    for method, route in (("POST", "/predict"), ("GET", "/info"), ("GET", "/metrics")):
        for headers in ({}, {"Authorization": "Bearer barley"}):
            assert client.request(method, route, headers=headers).status_code == 401
    assert client.get("/info", headers={"Authorization": "Bearer sesame"}).status_code == 200
    assert client.get("/health").status_code == 200
    described = client.get("/openapi.json").json()["paths"]
    assert set(described) == {"/predict", "/health", "/info", "/metrics"}
    assert "multipart/form-data" in described["/predict"]["post"]["requestBody"]["content"]


def test_the_command_refuses_before_it_listens(folder, serve, tmp_path, monkeypatch):
    def refusal(*arguments):
        result = CliRunner().invoke(
            main, ["serve", *map(str, arguments)], env={"BAYESGATE_TOKEN": None}
        )
        return result.exit_code, result.stderr

    code, message = refusal(folder, "--port", serve().base_url.port)
    assert code == 1 and ("in use" if os.name == "posix" else "cannot listen") in message
    code, message = refusal(tmp_path / "absent", "--port", 0)
    assert code == 1 and "no model" in message
    monkeypatch.setattr("bayesgate.web.hosting.listen", lambda *_: pytest.fail("it listened"))
    code, message = refusal(folder, "--host", "0.0.0.0")
    assert code == 2 and "needs a token" in message


@pytest.mark.posix("signals")
def test_sigterm_lets_the_requests_under_way_finish(command, folder, files, eventually):
    process, url = command("serve", folder)
    image = files[0].read_bytes()
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:

        def refuses():
            try:
                client.get("/health")
            except httpx.TransportError:
                return True

        with begin_upload(client.base_url, image) as slow:
            eventually(lambda: metric(client, "queued_requests") == 1)
            process.send_signal(signal.SIGTERM)
            eventually(refuses)
            slow.send(image[-1:])
            (row,) = json.load(slow.getresponse())
    assert row["label"].startswith("digit-")
    assert process.wait(60) == 0
