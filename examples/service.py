"""A small web service: POST an image's bytes, and get its prediction as JSON.

Run `python examples/service.py MODEL PORT`. It picks up each new state of MODEL once it is saved.
"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bayesgate

MAX_UPLOAD_BYTES = 50 * 2**20


def make_server(model: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            if not length.isdecimal() or int(length) > MAX_UPLOAD_BYTES:
                return self.send_error(HTTPStatus.BAD_REQUEST, "send one image of at most 50 MB")
            (row,) = bayesgate.predict_iter(model, self.rfile.read(int(length)))
            self.send_response(HTTPStatus.UNPROCESSABLE_ENTITY if row["error"] else HTTPStatus.OK)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(row).encode())

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    make_server(sys.argv[1], int(sys.argv[2])).serve_forever()
