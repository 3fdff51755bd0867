"""Paths that may be URLs, which `pathlib` would mangle. Nothing here imports NumPy or fsspec.

An image's path has slashes on Windows too, as it has within an archive or a store.
A URL loses its password and its query where it enters, so no row, message or model can hold them.
Only `with_secrets` puts them back, for a request.
"""

import hashlib
import os
import posixpath
import re
import threading
from pathlib import Path

from cachetools import LRUCache

from bayesgate.errors import OptionError
from bayesgate.types import PathLike

# Before the protocol, fsspec's caches may be chained, as in simplecache::s3://bucket.
_STORE = re.compile(r"((?:[a-z]+::)*[a-z][a-z0-9+_]+://)([^/]*)", re.IGNORECASE)
_THROUGH_PATHLIB = re.compile(r"(s3a?|gc?s|az|abfss?|hf|https?|s?ftp|memory|file):/")
_IN_ARCHIVE = re.compile(r"(zip|tar)(?:://(.*?))?::(.+)", re.DOTALL)
_ON_DISK = re.compile(r"(?:file|local)://(?:localhost(?=/))?(?:/(?=[A-Za-z]:/))?")
_WEB = re.compile(r"([a-z]+::)*https?://")
# A secret key may hold slashes, but a port is no password. GitHub's driver names a repository so.
_LOGIN = re.compile(
    r"(?<!github)://([^/:@]*:(?!\d*/)[^@]*|(?<=https://)[^/@]*|(?<=http://)[^/@]*)@"
)
_NAMES_A_FILE = re.compile(r"\.(?!php$|aspx?$|ashx$|jsp$|cgi$)\w+$")
_BUCKET = re.compile(r"(s3a?|gc?s|memory)://[\w.-]*/")
_SECRETS_KEPT = 100_000

_logins: dict[str, str] = {}  # by store
_queries = LRUCache[str, str](_SECRETS_KEPT)
_lock = threading.Lock()


def is_url(path: object) -> bool:
    return isinstance(path, str) and "://" in path and bool(_STORE.match(path))


def is_on_the_web(path: str) -> bool:
    """A web server has files, but no folders to list."""
    return bool(_WEB.match(path))


def is_in_a_bucket(url: str) -> bool:
    """Whether the user's own settings choose the host, whatever the URL says."""
    return bool(_BUCKET.match(url))


def store_of(path: str) -> str:
    """The protocol with the bucket or host. Empty for a path on disk."""
    return found[0] if (found := _STORE.match(path)) else ""


def slashed(path: PathLike) -> str:
    return os.fsdecode(path).replace(os.sep, "/")


def entered(text: str) -> str:
    """The one spelling of what a user has named. An archive's member goes on from its path."""
    if "::" in text and (chained := _IN_ARCHIVE.fullmatch(text)):
        return f"{entered(chained[3])}/{(chained[2] or '').strip('/')}".removesuffix("/")
    if not is_url(text):
        return text
    if on_disk := _ON_DISK.match(text):
        return text[on_disk.end() :]
    url, login, query = _parted(text)
    with _lock:
        if login:
            _logins[store_of(url)] = login
        if query:
            _queries[url] = query
    return url


def without_secrets(url: str) -> str:
    return _parted(url)[0]


def with_secrets(url: str) -> str:
    with _lock:
        login, query = _logins.get(store_of(url)), _queries.get(url)
    whole = f"{url.partition('#')[0]}?{query}" if query else url
    return whole.replace("://", f"://{login}@", 1) if login else whole


def scrubbed(message: str, address: str) -> str:
    """A driver's `message` about an `address` that has its secrets."""
    for secret in filter(None, _parted(address)[1].split(":", 1)[-1].split("/")):
        message = message.replace(secret, "...")
    return re.sub(r"\?[^\s'\"]+", "", message) if is_on_the_web(address) else message


def _parted(text: str) -> tuple[str, str, str]:
    """The URL, its login and its query. A digest tells apart the images of one script."""
    protocol, rest = text.split("://", 1)
    url, query = f"{protocol.lower()}://{rest}", ""
    if is_on_the_web(url):
        url, _, query = url.partition("?")
    if login := _LOGIN.match(url, len(protocol)):
        url = f"{url[: login.start(1)]}{url[login.end() :]}"
    if query and not _NAMES_A_FILE.search(url[len(store_of(url)) :]):
        url += f"#{hashlib.sha256(os.fsencode(query)).hexdigest()[:12]}"
    store = store_of(url)
    return store + url[len(store) :].rstrip("/"), login[1] if login else "", query


def joined(start: str, relative: str) -> str:
    """Never in another store than `start`. An absolute path is on disk."""
    if is_url(start) and not relative.startswith("/"):
        return normalised(f"{start}/{relative}")
    return Path(start, relative).as_posix()


def normalised(path: str) -> str:
    """Without `.` and `..`, which stop at a URL's bucket."""
    if store := store_of(path):
        return store + posixpath.normpath(f"/{path[len(store) :].lstrip('/')}").rstrip("/")
    return posixpath.normpath(path)


def folder_of(path: str) -> str:
    return normalised(f"{path}/..") if is_url(path) else Path(path).parent.as_posix()


def folders_above(path: str) -> list[str]:
    """The nearest first."""
    if not is_url(path):
        return list(map(slashed, Path(path).resolve().parents))
    return [] if (above := folder_of(path)) == path else [above, *folders_above(above)]


def real_path(path: PathLike) -> str:
    """The same for two ways to one place, from any working folder."""
    text = os.fspath(path)
    return text if is_url(text) else os.path.realpath(text)


def url_in(path: PathLike) -> str | None:
    """The URL that it is, or was before `pathlib` took a slash out, without its secrets."""
    text = slashed(path)
    if mangled := not is_url(text) and _THROUGH_PATHLIB.match(text):
        text = f"{mangled[1]}://{text[mangled.end() :]}"
    if chained := _IN_ARCHIVE.fullmatch(text):
        return url_in(chained[3]) or chained[3]
    return without_secrets(text) if is_url(text) else None


def refuse_url(output: PathLike) -> None:
    """Or a folder called `s3:` would appear."""
    if url := url_in(output):
        raise OptionError(
            f"cannot write to {url}: a URL is only read; write to a path on disk, and upload that"
        )
