"""The viewer's HTTP server, which listens on loopback and wants its token in every request.

The page asks for each picture once it has drawn the last, so a slow browser builds up no backlog.

    GET  /, /NAME.js, /NAME.css    the page
    GET  /asset/ID[/FRAME]         a mesh or a texture, or one frame of an animated mesh
    POST /frame                    a `FrameRequest`, answered with a packet
    POST /action                   an `Action`
"""

from __future__ import annotations

import re
import secrets
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from pydantic import ValidationError

from bm_sensors.core.errors import InputError, file_error
from bm_sensors.tools.viewer.requests import ACTIONS, Action, FrameRequest, RefusedError

_PAGE = Path(__file__).with_name("page")
_FILE_TYPES = {".js": "text/javascript", ".css": "text/css"}
_TEXT, _BINARY = "text/plain; charset=utf-8", "application/octet-stream"
_ASSET = re.compile(r"/asset/([0-9]{1,9})(?:/([0-9]{1,9}))?")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")  # a tunnel changes the port
_MAX_BODY = 2**20
_NO_TOKEN = "Open the whole address that bm-sensors printed. Each run has a new token."


class Source(ABC):
    """What the viewer shows: a live run or a recording. Any thread may call it."""

    @abstractmethod
    def frame(self, request: FrameRequest) -> bytes:
        """Return the packet of one picture."""

    @abstractmethod
    def asset(self, number: int, frame: int | None) -> bytes | None:
        """Return a mesh or a texture of the stage, or None if there is none."""

    @abstractmethod
    def act(self, action: Action) -> None:
        """Do what the user asks, or raise `RefusedError`."""


class ViewerServer(ThreadingHTTPServer):
    """Takes a port of loopback at once, and answers during `serving`. Port 0 is any free one."""

    source: Source
    request_queue_size = 32

    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            cause = f"cannot listen on port {port}: {error.strerror}; choose another, or give none"
            raise file_error("--port", cause) from None

    @property
    def address(self) -> str:
        """What the user opens, with the token."""
        return f"http://127.0.0.1:{self.server_address[1]}/?token={self.token}"

    @contextmanager
    def serving(self, source: Source) -> Iterator[None]:
        """Answer requests in other threads, until the block ends."""
        self.source = source
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # an `HTTPServer` would also ask the DNS for its own name

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a browser may leave at any time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ViewerServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        path = self._admitted_path()
        if path is None:
            return
        asset = _ASSET.fullmatch(path)
        files = {f"/{file.name}": file for file in _PAGE.iterdir() if file.suffix in _FILE_TYPES}
        if path == "/":
            self._send_page([name for name in files if name.endswith(".js")])
        elif path in files:
            self._send(files[path].read_bytes(), _FILE_TYPES[files[path].suffix])
        elif asset and (data := self.server.source.asset(int(asset[1]), _number(asset[2]))):
            self._send(data, _BINARY)
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such thing.")

    def do_POST(self) -> None:
        path = self._admitted_path()
        if path is None:
            return
        length = self.headers.get("Content-Length", "")
        if not (re.fullmatch("[0-9]{1,9}", length) and int(length) <= _MAX_BODY):
            self._refuse(HTTPStatus.BAD_REQUEST, "The request's length is missing or too great.")
            return
        body = self.rfile.read(int(length))
        source = self.server.source
        try:
            if path == "/frame":
                self._send(source.frame(FrameRequest.model_validate_json(body)), _BINARY)
            elif path == "/action":
                source.act(ACTIONS.validate_json(body))
                self._send(b"", _TEXT)
            else:
                self._refuse(HTTPStatus.NOT_FOUND, "There is no such thing.")
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            self._refuse(HTTPStatus.BAD_REQUEST, f"{place or 'request'}: {problem['msg']}")
        except (RefusedError, InputError) as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))

    def log_message(self, format: str, *arguments: Any) -> None:
        """Log nothing: each request's line holds the token."""

    def _admitted_path(self) -> str | None:
        """The path that is asked for, or None once the request has been refused."""
        host = self.headers.get("Host", "")
        own_origin = f"http://{host}"
        # Another site's page names its origin, or else its own host if it has rebound that name.
        is_own = _LOOPBACK.fullmatch(host) and self.headers.get("Origin", own_origin) == own_origin
        with suppress(ValueError):  # of a malformed address
            address = urlsplit(self.path)
            token = parse_qs(address.query).get("token", [""])[0]
            if is_own and secrets.compare_digest(token.encode(), self.server.token.encode()):
                return address.path
        self._refuse(HTTPStatus.FORBIDDEN, _NO_TOKEN)
        return None

    def _send_page(self, modules: list[str]) -> None:
        from jinja2 import Template

        query = f"?token={self.server.token}"
        nonce = secrets.token_urlsafe(16)
        template = Template((_PAGE / "index.html.j2").read_text(encoding="utf-8"), autoescape=True)
        imports = {f".{name}": f".{name}{query}" for name in modules}  # so they have the token too
        page = template.render(query=query, nonce=nonce, imports=imports)
        allowed = f"; script-src 'self' 'nonce-{nonce}'; style-src 'self'; connect-src 'self'"
        self._send(page.encode(), "text/html; charset=utf-8", allowed=allowed + "; img-src data:")

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self.close_connection = True  # as a body may be left unread
        self._send(reason.encode(errors="replace"), _TEXT, status)

    def _send(
        self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK, allowed: str = ""
    ) -> None:
        self.send_response(status)
        policy = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        headers = {
            "Content-Type": kind,
            "Content-Length": str(len(body)),
            "Content-Security-Policy": policy + allowed,
            "Cache-Control": "no-store",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }
        if self.close_connection:
            headers["Connection"] = "close"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
