"""Hosts a function inside a Flask application, so that `request` and `current_app` work. Needs Flask."""

from __future__ import annotations

import contextlib
import logging
from typing import Any

from flask import Flask, Response, request
from werkzeug.exceptions import InternalServerError
from werkzeug.routing import BaseConverter, Rule

from . import log
from .loader import Handler
from .request import Environ, or_no_content
from .response import Application

_LOGGER_NAME = "function"


class _AnyPath(BaseConverter):
    regex = "(?s:.*)"
    part_isolating = False
    weight = 1000


def _log_to_stdout() -> None:
    logger = logging.getLogger(_LOGGER_NAME)
    if not logger.handlers:
        logger.addHandler(log.Handler(logging.DEBUG))
        logger.setLevel(logging.DEBUG)
        logger.propagate = False


class _App(Flask):
    def log_exception(self, exc_info: Any) -> None:
        request.environ["effission.error"] = log.errors.report(exc_info[1])

    def handle_exception(self, e: Exception) -> Response:
        response = super().handle_exception(e)
        # A page from the function's own error handler stays.
        if log.errors.shown_as is not None and response.get_data() == InternalServerError().get_body().encode():
            response.mimetype = "text/plain"
            response.set_data(request.environ["effission.error"].encode(errors="backslashreplace"))
        return response


class FlaskHost:
    def __init__(self) -> None:
        _log_to_stdout()
        self._handler: Handler = lambda: ""
        self.app = app = _App(_LOGGER_NAME, static_folder=None, root_path="/", instance_path="/instance")
        app.url_map.merge_slashes = False
        app.url_map.converters["any_path"] = _AnyPath
        # A rule without methods takes them all.
        app.url_map.add(Rule("/", endpoint="userfunc_call"))
        app.url_map.add(Rule("/<any_path:path>", endpoint="userfunc_call"))
        app.url_map.add(Rule("/static/<path:filename>", endpoint="static"))
        app.view_functions.update(userfunc_call=lambda **_: self._handler(), static=self._static)

    def _static(self, filename: str) -> Any:
        """Serves files only for a function that has set `current_app.static_folder`."""
        return self.app.send_static_file(filename) if self.app.has_static_folder else self._handler()

    def context(self, environ: Environ) -> contextlib.AbstractContextManager[Any]:
        return self.app.request_context(environ)

    def application(self, handler: Handler) -> Application:
        self._handler = lambda: or_no_content(handler(), request.environ)
        return self.app
