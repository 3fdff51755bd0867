"""Puts an application on a port, and takes it off again without dropping a request."""

import asyncio
import ipaddress
import signal
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bayesgate.errors import BayesGateError

_LINGER_SECONDS = 2.0


def is_loopback(host: str) -> bool:
    """Whether `host` can only mean this machine. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]  # which repeats the address
        raise BayesGateError(f"cannot listen on port {port} of {host}: {cause}") from error
    # asyncio sets this only on sockets of its own making. Without it an answer takes 40 ms more.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        _Lingering(app), log_level="warning", lifespan="on", ws="none", server_header=False
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Answer until SIGTERM or Ctrl-C, and then finish the requests that have begun."""
    server = server_for(app)
    # uvicorn raises the signal again once it has drained, which would make a clean stop a failure.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])


class _Lingering:
    """After refusing an upload, discards the rest of it for a moment.

    Closing at once would reset the connection, and many clients would never read the refusal.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        uploading = scope.get("method") == "POST"

        async def receiving() -> Message:
            nonlocal uploading
            message = await receive()
            uploading = message.get("more_body", False)
            return message

        async def sending(message: Message) -> None:
            if uploading and message["type"] == "http.response.body":
                await send({**message, "more_body": True})
                if message.get("more_body"):
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        while uploading:
                            await receiving()
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, receiving, sending)
