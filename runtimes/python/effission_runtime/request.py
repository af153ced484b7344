"""Reads an HTTP/1.1 request as a WSGI environ, leaving its body on the connection."""

from __future__ import annotations

import io
import re
import sys
from typing import Any
from urllib.parse import unquote, urlsplit

Environ = dict[str, Any]

HEAD_BYTES_MAX = 128 * 1024
_REQUEST_LINE = re.compile(r"([\w!#$%&'*+.^`|~-]+) ([^ ]+) (HTTP/1\.[01])\r?\n")
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})[ \t]*(;.*)?\r\n")
# WSGI spells - and _ alike, so X_Fission_Params_Id could pose as a header that the router owns. Only a path
# variable's own name may hold an underscore.
_POSES_AS_OURS = re.compile(r"(?!x-fission-params-)(?=.*_)(x.fission.|x.forwarded.|transfer.encoding)", re.IGNORECASE)


class BadRequestError(Exception):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class BrokenBodyError(OSError):
    """The body was cut short or badly framed; it must not pass for a whole one."""


class Body(io.RawIOBase):
    """A request's body; `length` is None for a chunked one."""

    def __init__(self, source: io.BufferedReader[Any], length: int | None) -> None:
        self._source = source
        self._more_chunks = length is None
        self._left = length or 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._left == 0 and self._more_chunks:
            self._start_chunk()
        if self._left == 0 or len(buffer) == 0:
            return 0
        count = self._source.readinto1(memoryview(buffer)[: self._left])
        self._left -= count
        if count == 0 or (self._left == 0 and self._more_chunks and self._source.read(2) != b"\r\n"):
            raise BrokenBodyError("the request's body was cut short")
        return count

    def _start_chunk(self) -> None:
        size = _CHUNK_SIZE.fullmatch(self._source.readline(4096))
        if size is None:
            raise BrokenBodyError("the request's body has a bad chunk")
        self._left = int(size[1], 16)
        if self._left == 0:
            self._more_chunks = False
            while self._source.readline(HEAD_BYTES_MAX).strip():
                pass

    def discard(self) -> None:
        """Skips what the function left unread, to reach the next request."""
        while (self._left or self._more_chunks) and self.readinto(bytearray(65536)):
            pass


def has_token(environ: Environ, key: str, token: str) -> bool:
    return token in (part.strip() for part in environ.get(key, "").lower().split(","))


def restore_host(environ: Environ) -> None:
    """The router puts the pod's address in `Host`, and an application makes its redirects and links from that."""
    if host := environ.get("HTTP_X_FORWARDED_HOST", "").partition(",")[0]:
        environ["HTTP_HOST"] = host
    if environ.get("HTTP_X_FORWARDED_PROTO", "").partition(",")[0] == "https":
        environ["wsgi.url_scheme"] = "https"


def _read_headers(source: io.BufferedReader[Any], budget: int, environ: Environ) -> None:
    while (line := source.readline(budget)) not in (b"\r\n", b"\n"):
        budget -= len(line)
        if budget <= 0:
            raise BadRequestError("431 Request Header Fields Too Large", "the request's headers are too large")
        name, colon, value = line.decode("latin-1").partition(":")
        if not colon or not name or name != name.strip():
            raise BadRequestError("400 Bad Request", "a header is malformed")
        if _POSES_AS_OURS.match(name):
            continue
        key = name.upper().replace("-", "_")
        if name.lower() not in ("content-type", "content-length"):
            key = f"HTTP_{key}"
        value = value.strip(" \t\r\n")
        joint = "; " if key == "HTTP_COOKIE" else ", "
        environ["effission.headers"].append((name.lower(), value))
        environ[key] = environ[key] + joint + value if key in environ else value


def _body_length(environ: Environ) -> int | None:
    length = environ.get("CONTENT_LENGTH")
    encoding = environ.get("HTTP_TRANSFER_ENCODING")
    if encoding is None and (length is None or re.fullmatch(r"[0-9]{1,18}", length)):
        return int(length or 0)
    if length is None and encoding is not None and encoding.lower() == "chunked":
        return None
    raise BadRequestError("400 Bad Request", "the length of the request's body is unclear")


def read_request(source: io.BufferedReader[Any], connection: Environ) -> tuple[Environ, Body]:
    """`connection` holds the keys that all of a connection's requests share."""
    line = source.readline(HEAD_BYTES_MAX)
    start = _REQUEST_LINE.fullmatch(line.decode("latin-1"))
    if start is None:
        raise BadRequestError("400 Bad Request", "the request line is malformed")
    method, target, protocol = start.groups()
    path, _, query = target.partition("?")
    if not path.startswith("/") and "://" in path:
        path = urlsplit(path).path or "/"
    environ = {
        **connection,
        "REQUEST_METHOD": method,
        "REQUEST_URI": target,
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(path, "latin-1"),
        "QUERY_STRING": query,
        "SERVER_PROTOCOL": protocol,
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
        "wsgi.input_terminated": True,
        # As they were sent, for ASGI.
        "effission.headers": [],
    }
    _read_headers(source, HEAD_BYTES_MAX - len(line) + 1, environ)
    body = Body(source, _body_length(environ))
    environ["wsgi.input"] = io.BufferedReader(body)
    return environ, body


def or_no_content(result: object, environ: Environ) -> Any:
    """Nobody waits for an asynchronous call's answer, and a 500 for None would have the finished job run again."""
    return ("", 204) if result is None and "HTTP_X_FISSION_INVOCATION_ID" in environ else result
