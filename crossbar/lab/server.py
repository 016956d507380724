"""The workbench over HTTP. It answers only its own page, on this machine."""

import os
import socket
from dataclasses import replace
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
from crossbar.lab.workbench import Case, Pixels, Seed, Workbench
from crossbar.networks.damage import Damage, damage
from crossbar.networks.patterns import Patterns
from crossbar.report import schematic
from crossbar.report.page import png

HOST = "127.0.0.1"
MAX_UPLOAD = 8 * 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TOO_LARGE = f"an upload can be at most {MAX_UPLOAD >> 20} MiB, in {choices.MAX_EXAMPLES} files"


class _Choice(BaseModel):
    name: str = Field(max_length=100)
    text: str = Field("", max_length=200)


class _Lesson(BaseModel):
    examples: str
    rule: str = Field(max_length=100)
    settings: dict[str, str] = {}


class _Harm(BaseModel):
    examples: str
    probe: Pixels
    kind: Damage
    seed: Seed


class _Export(Case):
    wires: Literal["full", "terminal"] = "terminal"


def create_app() -> Flask:
    """The page and its requests, with a workbench of their own."""
    app, bench = Flask(__name__), Workbench()
    app.config.update(
        TRUSTED_HOSTS=[HOST, "localhost"],
        MAX_CONTENT_LENGTH=MAX_UPLOAD,
        MAX_FORM_PARTS=choices.MAX_EXAMPLES,
    )
    app.before_request(_only_our_page)
    app.after_request(_with_headers)
    for kind in (CrossbarError, ValidationError, HTTPException):
        app.register_error_handler(kind, _in_plain_words)

    @app.get("/")
    def page() -> str:
        sliders = {
            name: each._asdict() | {"labels": list(map(each.spell, each.stops))}
            for name, each in choices.SLIDERS.items()
        }
        return render_template(
            "lab.html",
            networks=choices.network_forms(),
            sliders=sliders,
            typefaces=TYPEFACES,
            small=choices.SMALL,
            caption=schematic.CAPTION,
            limit={"bytes": MAX_UPLOAD, "message": _TOO_LARGE},
        )

    @app.post("/examples")
    def examples() -> dict[str, Any]:
        choice = _Choice.model_validate(request.json)
        return bench.keep(choices.built_in(choice.name, choice.text))

    @app.post("/upload")
    def upload() -> dict[str, Any]:
        return bench.keep(_uploaded(request.files.getlist("files")))

    @app.post("/train")
    def train() -> dict[str, Any]:
        return bench.train(**dict(_Lesson.model_validate(request.json)))

    @app.post("/damage")
    def damaged() -> dict[str, Any]:
        harm = _Harm.model_validate(request.json)
        glyph = Patterns(np.array([harm.probe]), picture=bench.examples.get(harm.examples).picture)
        share = max(0.1, 1 / glyph.size) if harm.kind == "flip" else 0.3
        pixels = damage(glyph, share, kind=harm.kind, seed=harm.seed).values[0]
        return {"pixels": pixels.astype(int).tolist()}

    @app.post("/recall")
    def recall() -> dict[str, Any]:
        return bench.recall(Case.model_validate(request.json))

    @app.post("/confirm")
    def confirm() -> dict[str, Any]:
        return bench.confirm(Case.model_validate(request.json))

    @app.post("/schematic.png")
    def drawing() -> Response:
        if not schematic.can_draw(chip := bench.chip(Case.model_validate(request.json))):
            raise InputError("this network is too large to draw")
        return Response(png(schematic.schematic_figure(chip)), mimetype="image/png")

    @app.post("/circuit.cir")
    def circuit() -> Response:
        export = _Export.model_validate(request.json)
        return Response(bench.netlist(export, export.wires), mimetype="text/plain")

    @app.post("/network.npz")
    def network() -> Response:
        write_network(
            bench.networks.get(Case.model_validate(request.json).network), file := BytesIO()
        )
        file.seek(0)
        return send_file(file, "application/octet-stream")

    @app.post("/probe.csv")
    def probe() -> Response:
        pixels = Case.model_validate(request.json).probe
        return Response(",".join(map(str, pixels)) + "\n", mimetype="text/csv")

    @app.post("/hardware.toml")
    def hardware() -> Response:
        spec = choices.hardware_at(Case.model_validate(request.json).sliders)
        return Response(hardware_toml(spec), mimetype="text/plain")

    return app


def listen(port: int) -> Any:
    """A server on loopback that is ready to `run`; port 0 takes any free one."""
    try:
        door = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on port {port}: {reason}; try --port 0") from None
    return create_server(create_app(), sockets=[door], max_request_body_size=2 * MAX_UPLOAD)


def _only_our_page() -> None:
    """Any site that is open in the browser can send requests here, but not as this origin."""
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    opening = (request.method, request.path) == ("GET", "/")
    if request.origin not in (None, f"http://{request.host}") or (foreign and not opening):
        abort(403, "the workbench answers only its own page")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _in_plain_words(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return {"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 400
    if not isinstance(error, HTTPException):
        return {"error": str(error)}, 400 if isinstance(error, InputError) else 422
    words = {413: _TOO_LARGE, 500: "the workbench failed; its terminal has the details"}
    if isinstance(error, SecurityError):
        return {"error": f"the workbench answers only as {HOST} or localhost"}, 403
    return {"error": words.get(error.code or 500, error.description or "")}, error.code or 500


def _uploaded(files: list[FileStorage]) -> Patterns:
    """One file of any kind, or several images. Their names become labels, and nothing else."""
    names = [Path((each.filename or "").replace("\\", "/")).name.lstrip(".") for each in files]
    if not names or not all(0 < len(name.encode()) < 200 and name.isprintable() for name in names):
        raise InputError("choose a file with an ordinary name")
    if names[1:] and not all(name.lower().endswith(IMAGES) for name in names):
        raise InputError("choose one file of examples, or several images")
    if len(set(map(str.lower, names))) < len(names):
        raise InputError("two of the images have the same name")
    with TemporaryDirectory(prefix="crossbar-") as folder:
        for file, name in zip(files, names, strict=True):
            file.save(Path(folder, name))
        try:
            examples = choices.uploaded(Path(folder) if names[1:] else Path(folder, names[0]))
        except InputError as error:
            message = str(error).replace(f"{folder}/", "").replace(folder, "the images")
            raise InputError(message) from None
    return replace(examples, source="the images" if names[1:] else names[0])
