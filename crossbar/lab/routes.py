"""The requests that the page makes, and what each is answered with."""

from threading import Lock
from typing import Any, Literal

import numpy as np
from flask import Flask, Response, render_template, request
from pydantic import BaseModel, Field

from crossbar.io.layout import TableLayout
from crossbar.lab import controls, downloads, methods, views
from crossbar.lab.examples import MAX_EXAMPLES, SMALL, ExampleSet, as_bits, built_in
from crossbar.lab.jobs import Job
from crossbar.lab.messages import READING_CONTROLS, READING_PANEL
from crossbar.lab.uploads import uploaded
from crossbar.lab.workbench import RecallCase, Seed, Workbench
from crossbar.networks.damage import Damage, damage
from crossbar.networks.files.alphabet import TYPEFACES
from crossbar.networks.files.saved import network_archive
from crossbar.training.updates import Method

MAX_UPLOAD = 8 * 2**20
TOO_LARGE = f"an upload can be at most {MAX_UPLOAD // 2**20} MiB, in {MAX_EXAMPLES} files"
_FLIPPED_SHARE = 0.1
_ERASED_SHARE = 0.3
_BINARY = "application/octet-stream"


class _SetRequest(BaseModel):
    name: str = Field(max_length=100)
    text: str = Field("", max_length=200)


class _Reading(BaseModel):
    """The fields of `TableLayout`, and the sheet or array to read."""

    label: str | None = None
    shape: str | None = None
    header: bool | None = None
    index: bool | None = None
    skip: int = Field(0, le=MAX_UPLOAD)
    bits: bool | None = None
    entry: str = Field("", pattern=r"^[^/\\\x00]*$", max_length=50)


class _DamageRequest(BaseModel):
    probe: ExampleSet
    kind: Damage
    seed: Seed


class _NetlistRequest(RecallCase):
    wires: Literal["full", "terminal"] = "terminal"


class _LearningRequest(RecallCase):
    cells: str = Field(max_length=100)
    update: Method


def add_routes(app: Flask, bench: Workbench) -> None:
    drawing = Lock()  # matplotlib cannot draw in two threads at once
    app.get("/")(_page)
    _add_examples(app)
    _add_actions(app, bench, drawing)
    _add_downloads(app, bench, drawing)


def _page() -> str:
    sliders = {
        name: slider._asdict() | {"labels": [slider.spell(stop) for stop in slider.stops]}
        for name, slider in controls.SLIDERS.items()
    }
    return render_template(
        "lab.html",
        methods=methods.forms(),
        sliders=sliders,
        controls=controls,
        typefaces=TYPEFACES,
        small=SMALL,
        reading=READING_CONTROLS,
        reading_panel=READING_PANEL,
        limit={"bytes": MAX_UPLOAD, "message": TOO_LARGE},
    )


def _add_examples(app: Flask) -> None:
    @app.post("/examples")
    def examples() -> dict[str, Any]:
        choice = _SetRequest.model_validate(request.json)
        return built_in(choice.name, choice.text).model_dump()

    @app.post("/upload")
    def upload() -> dict[str, Any]:
        given = {name: text.strip() for name, text in request.form.items() if text.strip()}
        reading = _Reading.model_validate(given)
        layout = TableLayout(**reading.model_dump(exclude={"entry"}))
        return uploaded(request.files.getlist("files"), layout, reading.entry)

    @app.post("/damage")
    def damaged() -> dict[str, Any]:
        asked = _DamageRequest.model_validate(request.json)
        glyph = asked.probe.patterns()
        one_pixel = 1 / glyph.size
        share = max(_FLIPPED_SHARE, one_pixel) if asked.kind == "flip" else _ERASED_SHARE
        pixels = np.asarray(damage(glyph, share, kind=asked.kind, seed=asked.seed))
        return {"probe": as_bits(pixels[0])}


def _add_actions(app: Flask, bench: Workbench, drawing: Lock) -> None:
    """Those that need a network, and answer in JSON."""

    @app.post("/train")
    def train() -> dict[str, Any]:
        return bench.train(methods.Lesson.model_validate(request.json), _job())

    @app.post("/recall")
    def recall() -> dict[str, Any]:
        return bench.recall(_case(), _job())

    @app.post("/confirm")
    def confirm() -> dict[str, Any]:
        return bench.confirm(_case(), _job())

    @app.post("/schematic")
    def schematic() -> dict[str, Any]:
        circuit = bench.chip(_case(), _job()).circuit
        with drawing:
            return views.schematic_view(circuit)

    @app.post("/learn")
    def learn() -> dict[str, Any]:
        asked = _LearningRequest.model_validate(request.json)
        return bench.learn(asked, asked.cells, asked.update, _job())


def _add_downloads(app: Flask, bench: Workbench, drawing: Lock) -> None:
    @app.post("/circuit.cir")
    def circuit() -> Response:
        export = _NetlistRequest.model_validate(request.json)
        return Response(bench.netlist(export, export.wires, _job()), mimetype="text/plain")

    @app.post("/chip.npz")
    def chip() -> Response:
        return Response(downloads.chip_file(bench.chip(_case(), _job())), mimetype=_BINARY)

    @app.post("/network.npz")
    def network() -> Response:
        trained = bench.network(_case().lesson, _job())
        return Response(network_archive(trained), mimetype=_BINARY)

    @app.post("/probe.csv")
    def probe() -> Response:
        (pixels,) = _case().probes
        return Response(",".join(map(str, pixels)) + "\n", mimetype="text/csv")

    @app.post("/hardware.toml")
    def hardware() -> Response:
        case = _case()
        return Response(downloads.hardware_file(case.hardware, case.seed), mimetype="text/plain")

    @app.post("/board.zip")
    def board() -> Response:
        study = bench.board(_case(), _job())
        with drawing:
            return Response(downloads.board_archive(study), mimetype="application/zip")


def _case() -> RecallCase:
    return RecallCase.model_validate(request.json)


def _job() -> Job:
    """That of the present request. A page cancels it by hanging up."""
    return Job(request.environ.get("waitress.client_disconnected", lambda: False))
