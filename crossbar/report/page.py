"""The self-contained HTML report."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from crossbar.files.disk import PathLike, write_text
from crossbar.networks.energy import has_energy
from crossbar.networks.schedule import OnePass
from crossbar.report import chip_figures, recall_figures
from crossbar.report.document import Document, Section
from crossbar.report.studies import study_document
from crossbar.report.summary import headline, probe_name, probe_table, telling_probes
from crossbar.studies.compare import Comparison
from crossbar.studies.design import Design
from crossbar.studies.explain import Explanation
from crossbar.studies.sweep import Sweep

_PICTURED = 10
_LISTED = 500
_DPI = 130


def png(figure: Figure) -> bytes:
    """The figure as a PNG image."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
    return buffer.getvalue()


def write_report(result: Comparison | Sweep | Explanation | Design, path: PathLike) -> None:
    """Write one HTML file that needs no other. A loop's waveforms cost one more simulation."""
    document = _comparison(result) if isinstance(result, Comparison) else study_document(result)
    templates = Environment(
        loader=PackageLoader("crossbar.report", "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html").render(
        title=document.title,
        headline=document.headline,
        sections=[
            (title, caption, b64encode(png(figure)).decode(), round(figure.get_figwidth() * 100))
            for title, caption, figure in document.sections()
        ],
        tables=[
            (title, list(columns), rows)
            for title, columns in document.tables.items()
            if (rows := list(zip(*columns.values(), strict=True)))
        ],
        settings=document.hardware.to_dict(),
    )
    write_text(path, page)


def _comparison(result: Comparison) -> Document:
    listed, count = telling_probes(result, _LISTED), len(result.probes)
    tables = {f"Probes ({len(listed)} of {count})": probe_table(result, listed)}
    title, hardware = "Ideal and circuit recall", result.chip.hardware
    return Document(title, headline(result), tables, lambda: _sections(result), hardware)


def _sections(result: Comparison) -> Iterator[Section]:
    network, chip = result.network, result.chip
    probe = int(np.argmin(result.agrees))
    name = f"Probe {probe_name(result, probe)}"
    pictured = telling_probes(result, _PICTURED)
    yield Section(
        "Patterns",
        f"{len(pictured)} of {len(result.probes)} probes. "
        "A red cross marks where the circuit differs from the ideal recall.",
        recall_figures.patterns_figure(result, pictured),
    )
    if not result.digital:
        yield Section("Output errors", "All probes.", recall_figures.transfer_figure(result))
    if not isinstance(network.schedule, OnePass):
        yield Section(
            "Waveforms",
            f"{name}, from {result.circuit.engine}. The neurons that move most are in colour.",
            recall_figures.waveform_figure(result, result.waveforms(probe)),
        )
    if has_energy(network):
        yield Section(
            "Energy",
            f"{name}. Both curves use the ideal weights, so the circuit's may rise.",
            recall_figures.energy_figure(result, probe),
        )
    shown = min(len(chip.tiles), chip_figures.MOST_ARRAYS)
    yield Section(
        "Conductances",
        f"As programmed; {shown} of {len(chip.tiles)} arrays. "
        "Rows are driven from the left and columns are read at the bottom.",
        chip_figures.conductance_figure(chip),
    )
    yield Section(
        "Voltage lost along the wires",
        f"{name} in its final state, with the columns at 0 V, from the native solver.",
        chip_figures.wire_loss_figure(chip, result.circuit.states[probe, -1]),
    )
    yield Section("Topology", "Fields and connections.", chip_figures.topology_figure(network))
