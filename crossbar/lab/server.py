"""The workbench over HTTP. It answers only its own page, on this machine."""

import os
import socket
from http import HTTPStatus
from typing import Any, get_args

from flask import Flask, Response, abort, request
from pydantic import ValidationError
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, SecurityError

from crossbar.errors import Advice, CrossbarError, InputError
from crossbar.lab.examples import MAX_EXAMPLES
from crossbar.lab.messages import READING_CONTROLS, in_page_words
from crossbar.lab.routes import MAX_UPLOAD, TOO_LARGE, add_routes
from crossbar.lab.workbench import MAX_JOBS, Workbench

HOST = "127.0.0.1"
USUAL_PORT = 8642
"""A browser keeps a page's work by its address, so a restart should have the same one."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_Refusal = CrossbarError | ValidationError | HTTPException


def create_app() -> Flask:
    """The page and its requests, with a workbench of their own."""
    app = Flask(__name__)
    app.config.update(
        TRUSTED_HOSTS=[HOST, "localhost"],
        MAX_CONTENT_LENGTH=MAX_UPLOAD,
        MAX_FORM_PARTS=MAX_EXAMPLES + len(READING_CONTROLS),
    )
    app.before_request(_only_our_page)
    app.after_request(_with_headers)
    for kind in get_args(_Refusal):
        app.register_error_handler(kind, _error_response)
    add_routes(app, Workbench())
    return app


def listen(port: int | None) -> Any:
    """A server on loopback that is ready to `run`.

    Port 0 is any free one. None is the usual one, or any free one if that is taken.
    """
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        reason = os.strerror(error.errno or 0)
        raise InputError(
            f"cannot listen on port {port}: {reason}", Advice("; try {port}", port=0)
        ) from None
    return create_server(
        create_app(),
        sockets=[listener],
        max_request_body_size=2 * MAX_UPLOAD,
        threads=2 * MAX_JOBS,  # so that the sliders are answered whatever else is running
        channel_request_lookahead=1,  # only then does waitress notice that a page has hung up
    )


def _only_our_page() -> None:
    """Any site that is open in the browser can send requests here, but not as this origin."""
    other_origin = request.origin not in (None, f"http://{request.host}")
    other_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    opens_page = request.method == "GET" and request.path == "/"  # a link from anywhere may
    if other_origin or (other_site and not opens_page):
        abort(HTTPStatus.FORBIDDEN, "the workbench answers only its own page")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _error_response(error: _Refusal) -> tuple[dict[str, str], int]:
    message, status = _message_and_status(error)
    return {"error": message}, int(status)


def _message_and_status(error: _Refusal) -> tuple[str, int]:
    """What the page shows for an error, in plain words, and the HTTP status."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        reason = first["msg"].replace("Input should", "it must")
        return f"{place}: {reason}", HTTPStatus.BAD_REQUEST
    if isinstance(error, InputError):
        return in_page_words(error), HTTPStatus.BAD_REQUEST
    if isinstance(error, CrossbarError):
        return in_page_words(error), HTTPStatus.UNPROCESSABLE_ENTITY
    if isinstance(error, SecurityError):
        return f"the workbench answers only as {HOST} or localhost", HTTPStatus.FORBIDDEN
    status = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return TOO_LARGE, status
    if status == HTTPStatus.INTERNAL_SERVER_ERROR:
        return "the workbench failed; its terminal has the details", status
    return error.description or "", status
