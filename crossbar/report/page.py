"""The self-contained HTML report, and the folder of its figures."""

import re
from base64 import b64encode
from itertools import count
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from crossbar.files.disk import PathLike, read_bytes, write_bytes, write_text
from crossbar.files.manifest import Manifest, write_manifest
from crossbar.report.figure_files import data_of, drawing_of
from crossbar.report.reports import Result, document_of


class Report(NamedTuple):
    """A page, and by file name each of its figures and their data."""

    html: str
    figures: dict[str, bytes]


def write_report(result: Result, path: PathLike) -> None:
    """Write one HTML file that needs no other. A loop's waveforms cost one more simulation.

    Beside NAME.html, the folder NAME-figures gets each figure as SVG, and its numbers as CSV. One
    that has been edited since stays if the figure is the same, and else becomes FIGURE.edited.svg.

    Example:
        >>> network = crossbar.load_network("models/xor.npz")
        >>> probes = crossbar.read_patterns("models/xor-inputs.csv")
        >>> result = crossbar.compare(network, probes, "realistic", engine="native")
        >>> crossbar.write_report(result, "xor.html")
        >>> import os
        >>> {"conductances.svg", "conductances.csv"} < set(os.listdir("xor-figures"))
        True
    """
    report = report_of(result)
    write_text(path, report.html)
    write_figures(report, Path(path))


def write_figures(report: Report, page: Path) -> None:
    """Put its figures beside the file that holds its page, unless that is a pipe or a device."""
    if not (report.figures and page.is_file()):
        return
    folder = page.with_name(f"{page.stem}-figures")
    manifest = Manifest(folder)
    for name, contents in report.figures.items():
        if manifest.is_edited(name, contents):
            if manifest.wrote(name, contents):  # the figure is the same, so the edits still apply
                continue
            _set_aside(folder / name)
        write_bytes(folder / name, contents)
    for path in manifest.untouched_files():
        if path.name not in report.figures:
            path.unlink()
    write_manifest(folder, report.figures)


def _set_aside(path: Path) -> None:
    """Copy a user's file to a name that is free, and that no figure has."""
    marks = (".edited" if number == 1 else f".edited-{number}" for number in count(1))
    copies = (path.with_stem(path.stem + mark) for mark in marks)
    write_bytes(next(each for each in copies if not each.exists()), read_bytes(path))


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
