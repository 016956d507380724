"""The self-contained HTML report."""

from base64 import b64encode
from io import BytesIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from crossbar.files.disk import PathLike, write_text
from crossbar.report.reports import Result, document_of

_DPI = 130


def png(figure: Figure) -> bytes:
    """The figure as a PNG image."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
    return buffer.getvalue()


def write_report(result: Result, path: PathLike) -> None:
    """Write one HTML file that needs no other. A loop's waveforms cost one more simulation."""
    document = document_of(result)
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
        methods=document.methods,
        settings=document.hardware.to_dict(),
    )
    write_text(path, page)
