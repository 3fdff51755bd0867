"""From a request's body to images, within limits. A client can name no file and no URL."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from bayesgate.data.sources import BytesSource

_HOW_TO_SEND = "send an image's bytes as the body, or files as multipart/form-data"


@dataclass(frozen=True)
class Limits:
    upload_bytes: int
    queued_requests: int
    images_per_request: int = 256
    upload_seconds: float = 60.0


@dataclass(frozen=True)
class Upload:
    name: str | None  # as the client gave it; it is only ever given back
    source: BytesSource


async def read_uploads(request: Request, limits: Limits) -> list[Upload]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        raise HTTPException(415, f"paths, URLs and JSON are not taken: {_HOW_TO_SEND}")
    body = _body(request, limits.upload_bytes)
    try:
        async with asyncio.timeout(limits.upload_seconds):
            if kind == "multipart/form-data":
                return await _files(MultiPartParser(request.headers, body), limits)
            return [Upload(None, BytesSource(b"".join([chunk async for chunk in body])))]
    except TimeoutError:
        raise HTTPException(408, f"the upload took over {limits.upload_seconds:g} s") from None
    except ClientDisconnect:
        raise HTTPException(400, "the upload was broken off") from None


async def _body(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    too_large = HTTPException(413, f"the upload is over the limit of {limit / 1e6:g} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > limit:  # a chunked upload declares no length
            raise too_large
        yield chunk


async def _files(parser: MultiPartParser, limits: Limits) -> list[Upload]:
    parser.max_files = limits.images_per_request
    parser.spool_max_size = limits.upload_bytes  # so that no image is written to disk
    try:
        form = await parser.parse()
    except MultiPartException as error:
        status = 413 if error.message.startswith("Too many") else 400
        raise HTTPException(status, error.message) from None
    uploads = []
    try:
        for field, value in form.multi_items():
            if not isinstance(value, UploadFile):
                raise HTTPException(
                    400,
                    f"the field {field!r:.60} is text and not a file: paths and URLs are not "
                    "taken, and options belong in the query",
                )
            uploads.append(Upload(value.filename, BytesSource(await value.read())))
    finally:
        await form.close()
    if not uploads:
        raise HTTPException(400, f"the request holds no image: {_HOW_TO_SEND}")
    return uploads
