"""All of moto's services on one loopback port."""

import threading
from collections.abc import Iterable
from typing import Any, Self

from flask import Flask
from moto.core.utils import convert_to_flask_response
from moto.moto_api._internal.models import moto_api_backend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, MotoRequestHandler, create_backend_app
from werkzeug.serving import make_server

from swfkit.protocol.local import END_POLLS
from swfkit.testing.moto.service import Service


class _Quiet(MotoRequestHandler):
    def log_request(self, *args: Any, **kwargs: Any) -> None:
        pass


class MotoServer:
    """What the `swf_moto_server` fixture gives. Without pytest: `with MotoServer() as server:`."""

    url: str
    """Its address, once it has been entered."""

    def __init__(self) -> None:
        self.swf = Service()
        self._moto = DomainDispatcherApplication(self._application)

    def __enter__(self) -> Self:
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=(0.02,), name="swfkit-moto", daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._thread.join()
        self.swf.reset()

    def reset(self) -> None:
        """Empty every service. All but SWF are shared with any other moto in the process."""
        self.swf.reset()
        moto_api_backend.reset()

    def _application(self, service: Any) -> Flask:
        application = create_backend_app(service)
        if service == "swf":
            view = convert_to_flask_response(self.swf.dispatch)
            application.view_functions = dict.fromkeys(application.view_functions, view)
        return application

    def _answer(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        route = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        if route == ("DELETE", END_POLLS):
            self.swf.release_polls()
            start_response("204 No Content", [])
            return []
        if route == ("POST", "/moto-api/reset"):
            self.swf.reset()
        body: Iterable[bytes] = self._moto(environ, start_response)
        return body
