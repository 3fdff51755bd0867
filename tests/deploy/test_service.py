import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from examples.service import make_server


def test_the_example_service_answers_several_clients(real_digits, small_model, tmp_path):
    model = small_model()
    model.learn(real_digits.write(tmp_path / "digits", range(3)))
    model.save(tmp_path / "model")
    files = sorted(real_digits.write(tmp_path / "new", range(3), 3, start=50).glob("*/*"))

    def post(body):
        connection = HTTPConnection(*server.server_address, timeout=60)
        connection.request("POST", "/", body)
        response = connection.getresponse()
        return response.status, json.load(response)

    with make_server(str(tmp_path / "model"), 0) as server, ThreadPoolExecutor(4) as clients:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        *good, bad = clients.map(post, [*(file.read_bytes() for file in files), b"no image"])
        server.shutdown()

    expected = [(200, {**row, "path": None}) for row in model.predict_iter(files)]
    assert [(status, row["label"]) for status, row in good] == [
        (status, row["label"]) for status, row in expected
    ]
    assert bad[0] == 422
    assert bad[1]["error"]
