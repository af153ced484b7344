"""Hosts a function inside a Flask application, so that `request` and `current_app` work. Needs Flask."""

from __future__ import annotations

import contextlib
import logging
import sys
from typing import Any

from flask import Flask
from werkzeug.routing import BaseConverter, Rule

from .loader import Handler
from .request import Environ
from .response import Application

_LOGGER_NAME = "function"


class _AnyPath(BaseConverter):
    regex = "(?s:.*)"
    part_isolating = False
    weight = 1000


def _log_to_stdout() -> None:
    logger = logging.getLogger(_LOGGER_NAME)
    if not logger.handlers:
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(logging.Formatter("%(asctime)s - %(levelname)s - %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG)
        logger.propagate = False


class FlaskHost:
    def __init__(self) -> None:
        _log_to_stdout()
        self._handler: Handler = lambda: ""
        self.app = app = Flask(_LOGGER_NAME, static_folder=None, root_path="/", instance_path="/instance")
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
        self._handler = handler
        return self.app
