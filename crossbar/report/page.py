"""The self-contained HTML report, and the folder of its figures."""

import re
from base64 import b64encode
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from crossbar.io.disk import PathLike
from crossbar.io.outputs import Output, Writer, earlier_figures, figure_folder, is_stream
from crossbar.io.record import FIGURE
from crossbar.report.figure_files import data_of, drawing_of
from crossbar.report.reports import Result, document_of


class Report(NamedTuple):
    """A page, and by file name each of its figures and their data."""

    html: str
    figures: dict[str, bytes]


def write_report(result: Result, path: PathLike, *, overwrite: bool = False) -> None:
    """Write one HTML file that needs no other. A loop's waveforms cost one more simulation.

    Beside NAME.html, the folder NAME-figures gets each figure as SVG, and its numbers as CSV.

    Args:
        overwrite: also replace files that crossbar did not write, or that have changed since.

    Example:
        >>> network = crossbar.load_network("models/xor.npz")
        >>> probes = crossbar.read_patterns("models/xor-inputs.csv")
        >>> result = crossbar.compare(network, probes, "realistic", engine="native")
        >>> crossbar.write_report(result, "xor.html")
        >>> import os
        >>> {"conductances.svg", "conductances.csv"} < set(os.listdir("xor-figures"))
        True
    """
    Writer(overwrite).write(*report_outputs(result, path))


def report_outputs(result: Result, path: PathLike) -> list[Output]:
    """The page and its figures, with the removal of an earlier report's other figures."""
    report = report_of(result)
    page = Output(path, report.html)
    if is_stream(path):
        return [page]
    figures = {figure_folder(path) / name: each for name, each in report.figures.items()}
    stale = [each for each in earlier_figures(path) if each.path not in figures]
    return [page, *(Output(name, each, FIGURE) for name, each in figures.items()), *stale]


def report_of(result: Result) -> Report:
    document = document_of(result)
    templates = Environment(
        loader=PackageLoader("crossbar.report", "."), autoescape=True, undefined=StrictUndefined
    )
    sections = []
    figures: dict[str, bytes] = {}
    for title, caption, figure in document.sections():
        data = data_of(figure)
        drawing = drawing_of(figure)
        sections.append((title, caption, b64encode(drawing.svg).decode(), drawing))
        name = "-".join(re.findall("[a-z0-9]+", title.lower()))[:60]
        if f"{name}.svg" in figures:
            name += f"-{len(sections)}"
        figures[f"{name}.svg"] = drawing.svg
        if data:
            figures[f"{name}.csv"] = data.encode()
    tables = []
    for title, columns in (document.tables | document.details).items():
        rows = list(zip(*columns.values(), strict=True))
        if rows:
            tables.append((title, list(columns), rows))
    html = templates.get_template("page.html").render(
        title=document.title,
        headline=document.headline,
        sections=sections,
        tables=tables,
        methods=document.methods,
        hardware_title=document.hardware_title,
        settings=document.hardware.to_dict(),
    )
    return Report(html, figures)
