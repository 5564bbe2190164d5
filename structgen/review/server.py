"""The review page's server: on loopback, behind a secret, and for one batch only.

Below `/SECRET/` it answers these, and nothing else. No address ever names a file.

    GET                              the page
    GET   changes/CURSOR             the list's rows that have changed since then
    POST  search                     the documents that hold some terms
    GET   documents/ID               a document with its answer and its review
    POST  documents/ID               stores its review
    GET   documents/ID/original      the sizes of its pages
    GET   documents/ID/pages/NUMBER  a page as a JPEG
    GET   documents/ID/words         where its words stand on the pages
"""

import json
import logging
import secrets
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Self

from structgen.errors import StructgenError
from structgen.review.entries import ReviewSummary
from structgen.review.live import LiveReview, NoSuchDocumentError
from structgen.review.page import inert_json, served_page
from structgen.text.exact_json import Json

_LOOPBACK = "127.0.0.1"
_MOST_BYTES = 16 << 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_JSON = "application/json"

_log = logging.getLogger(__name__)


class ReviewServer:
    """Serves a batch's review page at `url`, on its own threads, until it is closed."""

    def __init__(self, review: LiveReview) -> None:
        self._review = review
        self._http = _HttpServer(review)
        self._origin = f"http://{_LOOPBACK}:{self._http.server_address[1]}"
        self.url = f"{self._origin}/{self._http.secret}/"
        self._is_closed = False
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    @property
    def warning(self) -> str | None:
        """Why the batch's table lacks the latest changes, while it does."""
        return self._review.table.warning

    def summary(self) -> ReviewSummary:
        return self._review.summary()

    def single_use_url(self) -> str:
        """Return an address that leads to `url` once, for a command line that others can read."""
        self._http.ticket = ticket = secrets.token_urlsafe(24)
        return f"{self._origin}/{ticket}"

    def wait(self) -> None:
        """Block until another thread closes the server, or a signal interrupts."""
        self._thread.join()

    def close(self) -> None:
        """Stop serving, and bring the batch's table up to date."""
        if not self._is_closed:
            self._is_closed = True
            self._http.shutdown()
            self._http.server_close()
            self._review.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _HttpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, review: LiveReview) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self.review = review
        self.secret = secrets.token_urlsafe(24)
        self.ticket: str | None = None
        self.hosts = [f"{name}:{self.server_address[1]}" for name in (_LOOPBACK, "localhost")]

    def handle_error(self, request: object, client_address: object) -> None:
        """A browser drops the requests that it no longer needs, which is worth no traceback."""
        _log.debug("A request ended early.", exc_info=True)


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: _HttpServer
    timeout = 30

    def do_GET(self) -> None:
        try:
            self._check_sender()
            self._answer()
        except _RefusalError as refusal:
            self._send_text(refusal.status, str(refusal))
        except NoSuchDocumentError:
            self._send_text(HTTPStatus.NOT_FOUND, "This document is no longer in the batch.")
        except StructgenError as error:
            self._send_text(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except ConnectionError:
            raise
        except Exception as error:
            _log.debug("A request failed.", exc_info=True)
            self._send_text(HTTPStatus.INTERNAL_SERVER_ERROR, f"A fault in structgen: {error!r}")

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *arguments: object) -> None:
        """Log nothing, since each request's line holds the secret."""

    def _check_sender(self) -> None:
        """Refuse a name that only points here, as in DNS rebinding, and any other site's page."""
        host = self.headers.get("Host")
        is_ours = self.headers.get("Origin", f"http://{host}") == f"http://{host}" and (
            self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
            or self.headers.get("Sec-Fetch-Dest") == "document"  # A person followed a link.
        )
        if host not in self.server.hosts or not is_ours:
            raise _RefusalError(HTTPStatus.FORBIDDEN, "Only the review page may ask this server.")

    def _answer(self) -> None:
        secret, *steps = self.path.removeprefix("/").split("/")
        if self.server.ticket and _is_same(secret, self.server.ticket):
            self.server.ticket = None
        elif not _is_same(secret, self.server.secret):
            message = "Use the whole address that structgen review printed."
            raise _RefusalError(HTTPStatus.FORBIDDEN, message)
        elif steps:
            return self._route(steps)
        return self._send(HTTPStatus.SEE_OTHER, "text/plain", b"", f"/{self.server.secret}/")

    def _route(self, steps: list[str]) -> None:
        review = self.server.review
        match self.command, *steps:
            case "GET", "":
                page = served_page(review.about()).encode()
                self._send(HTTPStatus.OK, "text/html; charset=utf-8", page)
            case "GET", "changes", cursor if _is_number(cursor):
                self._send_json(review.changes(int(cursor)))
            case "POST", "search":
                self._send_json(review.search(*self._message("terms")))
            case "GET", "documents", document:
                self._send_json(review.document(document))
            case "POST", "documents", document:
                self._send_json(review.save(document, *self._message("stamp", "review")))
            case "GET", "documents", document, "original":
                self._send_json(review.original(document))
            case "GET", "documents", document, "pages", number if _is_number(number):
                self._send(HTTPStatus.OK, "image/jpeg", review.page(document, int(number)))
            case "GET", "documents", document, "words":
                self._send_json(review.words(document))
            case _:
                raise _RefusalError(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _message(self, *keys: str) -> list[Json]:
        size = self.headers.get("Content-Length", "")
        if self.headers.get_content_type() != _JSON:
            raise _RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send JSON.")
        if not _is_number(size) or int(size) > _MOST_BYTES:
            raise _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The message is too long.")
        try:
            message = json.loads(self.rfile.read(int(size)))
            return [message[key] for key in keys]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise _RefusalError(HTTPStatus.BAD_REQUEST, "The message is malformed.") from None

    def _send_json(self, data: Json) -> None:
        self._send(HTTPStatus.OK, _JSON, inert_json(data).encode())

    def _send_text(self, status: HTTPStatus, text: str) -> None:
        self._send(status, "text/plain; charset=utf-8", text.encode(errors="replace"))

    def _send(self, status: HTTPStatus, kind: str, body: bytes, location: str = "") -> None:
        self.send_response(status)
        own = {"Content-Type": kind, "Content-Length": str(len(body)), "Location": location}
        for name, value in (_HEADERS | own).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 12
