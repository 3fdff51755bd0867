"""Who may ask. Any site that the user visits can make the browser call a port of this machine."""

import secrets
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from bayesgate.web.hosting import is_loopback


async def require_local_host(request: Request) -> None:
    """A site can point a name of its own at 127.0.0.1; that name then stands in `Host`."""
    if not is_loopback(_host_name(request.headers.get("host", ""))):
        raise HTTPException(403, "this server answers only to localhost and 127.0.0.1")


async def require_own_origin(request: Request) -> None:
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        raise HTTPException(403, "pages of other sites may not call this server")


def is_token(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
