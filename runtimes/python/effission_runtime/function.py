"""A loaded function, and the host that it is loaded and run in."""

from __future__ import annotations

import importlib.util
import inspect
import os
import sys
import traceback
from typing import TYPE_CHECKING, Any

from .loader import Handler, LoadError, add_to_path, load_handler
from .plain_host import PlainHost
from .request import Environ
from .websocket import WebSocket

if TYPE_CHECKING:
    from .flask_host import FlaskHost


def flask_host() -> FlaskHost | None:
    if importlib.util.find_spec("flask") is None:
        return None
    from .flask_host import FlaskHost

    return FlaskHost()


def _accepts(handler: Handler, *arguments: object, unwrap: bool = True) -> bool:
    try:
        inspect.signature(handler, follow_wrapped=unwrap).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # A built-in may have no signature.
        pass
    return True


def _blocking(handler: Handler) -> Handler:
    if not inspect.iscoroutinefunction(handler):
        return handler
    import asyncio  # Slow to import, and most functions do without.

    def run(*arguments: object) -> Any:
        return asyncio.run(handler(*arguments))

    return run


class Function:
    def __init__(self, filepath: str, name: str, flask: FlaskHost | None, environ: Environ) -> None:
        """`flask` was made ahead, where the runtime has Flask; else the package may bring its own."""
        sys.dont_write_bytecode = True
        add_to_path(filepath)
        flask = flask or flask_host()
        if flask is not None:
            flask.app.root_path = filepath if os.path.isdir(filepath) else os.path.dirname(filepath)
        self._host = flask or PlainHost()
        with self._host.context(environ):
            handler = load_handler(filepath, name)
        # A decorator may pass its arguments on, or supply the function's itself.
        self.takes_websockets = all(_accepts(handler, "ws", "clients", unwrap=unwrap) for unwrap in (True, False))
        self.takes_only_websockets = self.takes_websockets and not _accepts(handler)
        if not self.takes_websockets and not _accepts(handler, unwrap=False):
            raise LoadError(
                f"{getattr(handler, '__name__', 'the function')}{inspect.signature(handler)} must take no arguments "
                "(it can read flask.request), or (ws, clients) for WebSockets"
            )
        self._handler = _blocking(handler)
        self.application = self._host.application(self._handler)
        self.clients: list[WebSocket] = []

    def converse(self, ws: WebSocket) -> None:
        """Gives the socket to the function, and closes it when the function returns."""
        try:
            ws.accept(self.clients)
            with self._host.context(ws.environ):
                self._handler(ws, self.clients)
            ws.close()
        except BaseException:
            traceback.print_exc()
            ws.close(1011)
        finally:
            self.clients.remove(ws)
