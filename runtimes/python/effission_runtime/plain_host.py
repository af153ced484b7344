"""Hosts a function where Flask is not installed: its results mean what a Flask view's do."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any

from .loader import Handler
from .request import Environ, or_no_content
from .response import Application, Headers


def _unpack(result: Any) -> tuple[Any, Any, Any]:
    if not isinstance(result, tuple):
        return result, 200, ()
    if len(result) == 2:
        body, other = result
        return (body, other, ()) if isinstance(other, (int, str)) else (body, 200, other)
    body, status, headers = result
    return body, status, headers


def _status_line(status: int | str) -> str:
    if isinstance(status, str) and not status.isdigit():
        return status
    try:
        return f"{int(status)} {HTTPStatus(int(status)).phrase}"
    except ValueError:
        return f"{status} Unknown"


def _header_list(given: Any) -> Headers:
    pairs = given.items() if isinstance(given, Mapping) else given or ()
    return [(name, str(one)) for name, value in pairs for one in (value if isinstance(value, list) else [value])]


def _as_bytes(chunk: str | bytes | bytearray) -> bytes:
    return chunk.encode() if isinstance(chunk, str) else bytes(chunk)


def _encoded(chunks: Iterator[Any]) -> Iterator[bytes]:
    try:
        yield from map(_as_bytes, chunks)
    finally:
        if hasattr(chunks, "close"):
            chunks.close()


class PlainHost:
    def context(self, _environ: Environ) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def application(self, handler: Handler) -> Application:
        def call(environ: Environ, start_response: Any) -> Iterable[bytes]:
            body, status, given = _unpack(or_no_content(handler(), environ))
            defaults = {"Content-Type": "text/html; charset=utf-8"}
            if isinstance(body, (dict, list)):
                body = json.dumps(body, separators=(",", ":"), sort_keys=True) + "\n"
                defaults["Content-Type"] = "application/json"
            chunks: Iterable[bytes]
            if isinstance(body, (str, bytes, bytearray)):
                chunks = [_as_bytes(body)]
                defaults["Content-Length"] = str(len(chunks[0]))
            elif isinstance(body, Iterator):
                chunks = _encoded(body)
            else:
                raise TypeError(f"the function returned {type(body).__name__}, not text, bytes, JSON or a generator")
            headers = _header_list(given)
            named = {name.lower() for name, _ in headers}
            start_response(_status_line(status), headers + [h for h in defaults.items() if h[0].lower() not in named])
            return chunks

        return call
