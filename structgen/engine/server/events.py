"""The JSON values in a response, whether it is a stream of events or one body."""

import json
from collections.abc import AsyncIterator

import httpx

from structgen.engine.server.refusals import MalformedError, RefusedError
from structgen.text.exact_json import Json


async def events_in(response: httpx.Response) -> AsyncIterator[Json]:
    """None marks a proper end."""
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield _parsed(await response.aread())
        yield None
        return
    async for line in _lines(response):
        name, _, data = line.partition(b":")
        if name == b"error":
            raise RefusedError(None, data.decode(errors="replace"))
        if name == b"data" and (data := data.strip()):
            yield None if data == b"[DONE]" else _parsed(data)


def _parsed(data: bytes) -> Json:
    try:
        return json.loads(data) or {}
    except (ValueError, RecursionError):
        raise MalformedError from None


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """httpx's own lines also end at U+2028, which a JSON string may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
    if rest.endswith(b"[DONE]"):
        yield rest
