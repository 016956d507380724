"""The workbench over HTTP. It answers only its own page, on this machine."""

import os
import socket
from dataclasses import replace
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from flask import Flask, Response, abort, render_template, request, send_file
from pydantic import BaseModel, Field, ValidationError
from waitress.server import create_server
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import HTTPException, SecurityError

from crossbar.errors import CrossbarError, InputError
from crossbar.files.alphabet import TYPEFACES
from crossbar.files.hardware import hardware_toml
from crossbar.files.images import IMAGES
from crossbar.files.networks import write_network
from crossbar.lab import choices
from crossbar.lab.workbench import Pixels, RecallRequest, Seed, Workbench
from crossbar.networks.damage import Damage, damage
from crossbar.networks.patterns import Patterns
from crossbar.report import schematic
from crossbar.report.figure_files import png
from crossbar.report.transimpedance_drawing import TransimpedanceDrawing

HOST = "127.0.0.1"
MAX_UPLOAD = 8 * 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TOO_LARGE = f"an upload can be at most {MAX_UPLOAD // 2**20} MiB, in {choices.MAX_EXAMPLES} files"
_NAME_BYTES_LIMIT = 200
_FLIPPED_SHARE = 0.1
_ERASED_SHARE = 0.3


class _ExamplesRequest(BaseModel):
    name: str = Field(max_length=100)
    text: str = Field("", max_length=200)


class _TrainRequest(BaseModel):
    examples: str
    rule: str = Field(max_length=100)
    settings: dict[str, str] = {}


class _DamageRequest(BaseModel):
    examples: str
    probe: Pixels
    kind: Damage
    seed: Seed


class _NetlistRequest(RecallRequest):
    wires: Literal["full", "terminal"] = "terminal"


def create_app() -> Flask:
    """The page and its requests, with a workbench of their own."""
    app = Flask(__name__)
    app.config.update(
        TRUSTED_HOSTS=[HOST, "localhost"],
        MAX_CONTENT_LENGTH=MAX_UPLOAD,
        MAX_FORM_PARTS=choices.MAX_EXAMPLES,
    )
    app.before_request(_only_our_page)
    app.after_request(_with_headers)
    for kind in (CrossbarError, ValidationError, HTTPException):
        app.register_error_handler(kind, _error_response)
    bench = Workbench()
    _add_page(app)
    _add_actions(app, bench)
    _add_downloads(app, bench)
    return app


def _add_page(app: Flask) -> None:
    @app.get("/")
    def page() -> str:
        sliders = {
            name: slider._asdict() | {"labels": [slider.spell(stop) for stop in slider.stops]}
            for name, slider in choices.SLIDERS.items()
        }
        return render_template(
            "lab.html",
            networks=choices.network_forms(),
            sliders=sliders,
            typefaces=TYPEFACES,
            small=choices.SMALL,
            caption=TransimpedanceDrawing.caption,
            limit={"bytes": MAX_UPLOAD, "message": _TOO_LARGE},
        )


def _add_actions(app: Flask, bench: Workbench) -> None:
    """The requests that the page makes as the user works. They answer in JSON."""

    @app.post("/examples")
    def examples() -> dict[str, Any]:
        choice = _ExamplesRequest.model_validate(request.json)
        return bench.keep(choices.built_in(choice.name, choice.text))

    @app.post("/upload")
    def upload() -> dict[str, Any]:
        return bench.keep(_uploaded(request.files.getlist("files")))

    @app.post("/train")
    def train() -> dict[str, Any]:
        asked = _TrainRequest.model_validate(request.json)
        return bench.train(examples=asked.examples, rule=asked.rule, settings=asked.settings)

    @app.post("/damage")
    def damaged() -> dict[str, Any]:
        asked = _DamageRequest.model_validate(request.json)
        picture = bench.examples.get(asked.examples).picture
        glyph = Patterns(np.array([asked.probe]), picture=picture)
        one_pixel = 1 / glyph.size
        share = max(_FLIPPED_SHARE, one_pixel) if asked.kind == "flip" else _ERASED_SHARE
        pixels = damage(glyph, share, kind=asked.kind, seed=asked.seed).values[0]
        return {"pixels": pixels.astype(int).tolist()}

    @app.post("/recall")
    def recall() -> dict[str, Any]:
        return bench.recall(_requested_case())

    @app.post("/confirm")
    def confirm() -> dict[str, Any]:
        return bench.confirm(_requested_case())


def _add_downloads(app: Flask, bench: Workbench) -> None:
    """The requests that answer with a file."""

    @app.post("/schematic.png")
    def drawing() -> Response:
        chip = bench.chip(_requested_case())
        if not schematic.can_draw(chip.circuit):
            raise InputError("this network is too large to draw")
        return Response(png(schematic.schematic_figure(chip.circuit)), mimetype="image/png")

    @app.post("/circuit.cir")
    def circuit() -> Response:
        export = _NetlistRequest.model_validate(request.json)
        return Response(bench.netlist(export, export.wires), mimetype="text/plain")

    @app.post("/network.npz")
    def network() -> Response:
        file = BytesIO()
        write_network(bench.networks.get(_requested_case().network), file)
        file.seek(0)
        return send_file(file, "application/octet-stream")

    @app.post("/probe.csv")
    def probe() -> Response:
        pixels = _requested_case().probe
        return Response(",".join(map(str, pixels)) + "\n", mimetype="text/csv")

    @app.post("/hardware.toml")
    def hardware() -> Response:
        spec = choices.hardware_at(_requested_case().sliders)
        return Response(hardware_toml(spec), mimetype="text/plain")


def _requested_case() -> RecallRequest:
    return RecallRequest.model_validate(request.json)


def listen(port: int) -> Any:
    """A server on loopback that is ready to `run`; port 0 takes any free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on port {port}: {reason}; try --port 0") from None
    return create_server(create_app(), sockets=[listener], max_request_body_size=2 * MAX_UPLOAD)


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


def _error_response(error: Exception) -> tuple[dict[str, str], int]:
    message, status = _message_and_status(error)
    return {"error": message}, int(status)


def _message_and_status(error: Exception) -> tuple[str, int]:
    """What the page shows for an error, in plain words, and the HTTP status."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return f"{place}: {first['msg']}", HTTPStatus.BAD_REQUEST
    if isinstance(error, InputError):
        return str(error), HTTPStatus.BAD_REQUEST
    if not isinstance(error, HTTPException):
        return str(error), HTTPStatus.UNPROCESSABLE_ENTITY
    if isinstance(error, SecurityError):
        return f"the workbench answers only as {HOST} or localhost", HTTPStatus.FORBIDDEN
    status = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return _TOO_LARGE, status
    if status == HTTPStatus.INTERNAL_SERVER_ERROR:
        return "the workbench failed; its terminal has the details", status
    return error.description or "", status


def _uploaded(files: list[FileStorage]) -> Patterns:
    """One file of any kind, or several images. Their names become labels, and nothing else."""
    names = _safe_names(files)
    several = len(names) > 1
    with TemporaryDirectory(prefix="crossbar-") as folder:
        for file, name in zip(files, names, strict=True):
            file.save(Path(folder, name))
        try:
            examples = choices.uploaded(Path(folder) if several else Path(folder, names[0]))
        except InputError as error:
            # The temporary folder means nothing to the user.
            message = str(error).replace(f"{folder}/", "").replace(folder, "the images")
            raise InputError(message) from None
    return replace(examples, source="the images" if several else names[0])


def _safe_names(files: list[FileStorage]) -> list[str]:
    """The files' names without folders or leading dots, so that they can be saved side by side."""
    paths = [Path((file.filename or "").replace("\\", "/")) for file in files]
    names = [path.name.lstrip(".") for path in paths]
    if not names or not all(map(_is_ordinary, names)):
        raise InputError("choose a file with an ordinary name")
    if len(names) > 1 and not all(name.lower().endswith(IMAGES) for name in names):
        raise InputError("choose one file of examples, or several images")
    if len({name.lower() for name in names}) < len(names):
        raise InputError("two of the images have the same name")
    return names


def _is_ordinary(name: str) -> bool:
    return 0 < len(name.encode()) < _NAME_BYTES_LIMIT and name.isprintable()
