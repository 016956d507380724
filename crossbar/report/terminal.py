"""Results for a terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from crossbar.numeric import Floats, printable
from crossbar.report.summary import headline, layer_table, probe_name, probe_table, telling_probes
from crossbar.studies.comparison import Comparison
from crossbar.studies.stability import Stability

if TYPE_CHECKING:
    from crossbar.report.reports import Result

_MAX_ROWS = 30
_MAX_LAYERS = 200
_MAX_PICTURES = 8
_MAX_PICTURE_WIDTH = 16
"""In pixels. The other widths are in characters."""
_PIXEL_WIDTH = 2
_LABEL_WIDTH = 8
_GAP_WIDTH = 3


def show(result: "Result | Stability") -> None:
    """Print a comparison, with its patterns if they are small pictures, or a study.

    Example:
        >>> network = crossbar.load_network("models/xor.npz")
        >>> probes = crossbar.read_patterns("models/xor-inputs.csv")
        >>> result = crossbar.compare(network, probes, engine="native")
        >>> crossbar.show(result)  # doctest: +ELLIPSIS, +NORMALIZE_WHITESPACE
        <BLANKLINE>
        Probe Agrees Ideal Circuit ...
        Agreement 4 of 4 probes (100.0%)...
    """
    print_result(result, "to_dict()")


def print_result(result: "Result | Stability", in_full: str) -> None:
    """`show`, for an interface in which `in_full` gives the rows that a long table leaves out."""
    console = Console(highlight=False, markup=False, emoji=False)
    if isinstance(result, Comparison):
        _show_comparison(result, console, in_full)
    elif isinstance(result, Stability):
        _show_stability(result, console, in_full)
    else:
        _show_study(result, console)


def _show_study(result: "Result", console: Console) -> None:
    """Print the tables and the headline of the study's report."""
    from crossbar.report.reports import document_of  # matplotlib is slow to import

    document = document_of(result)
    for title, columns in document.tables.items():
        if any(columns.values()):
            console.print(_table(title, columns, _MAX_LAYERS if title == "Layers" else _MAX_ROWS))
    console.print(_headline_grid(document.headline))


def _table(title: str, columns: dict[str, list[str]], most_rows: int) -> Table:
    rows = list(zip(*columns.values(), strict=True))
    # A key such as wire.r_row is broken after its dot, to keep its column narrow.
    headings = [Column(name.replace(".", ".\n"), overflow="fold") for name in columns]
    table = Table(
        *headings, title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    for row in rows[:most_rows]:
        table.add_row(*map(Text, row))
    if len(rows) > most_rows:
        table.caption = f"{most_rows} of {len(rows)} rows"
    return table


def _show_comparison(result: Comparison, console: Console, in_full: str) -> None:
    """Print the pictures, a row for each probe, and the headline."""
    _show_pictures(result, console)
    probes = telling_probes(result, _MAX_ROWS)
    columns = probe_table(result, probes)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for probe, *cells in zip(probes, *columns.values(), strict=True):
        table.add_row(*map(Text, cells), style="" if result.agrees[probe] else "red")
    if len(probes) < len(result.probes):
        table.caption = f"{len(probes)} of {len(result.probes)} probes; {in_full} has them all"
    console.print(table)
    if len(result.layers) > 1:
        console.print(_table("Layers", layer_table(result.layers), _MAX_LAYERS))
    console.print(_headline_grid(headline(result)))


def _show_stability(result: Stability, console: Console, in_full: str) -> None:
    """Print the attractors with the largest basins, and whether the energy ever rose."""
    table = Table("State", "Outcome", "Energy", "Ideal basin", "Circuit basin", box=box.SIMPLE_HEAD)
    for attractor in result.attractors[:_MAX_ROWS]:
        table.add_row(
            Text("\n".join(attractor.states)),
            Text(printable(attractor.outcome)),
            Text("-" if attractor.energy is None else f"{attractor.energy:.4g}"),
            str(attractor.ideal_basin),
            str(attractor.circuit_basin),
        )
    if len(result.attractors) > _MAX_ROWS:
        table.caption = (
            f"{_MAX_ROWS} of {len(result.attractors)} attractors; {in_full} has them all"
        )
    lines = headline(result.comparison)
    lines.pop("Network energy", None)  # a line for each side takes its place
    for side, rise in (("Ideal", result.ideal_rise), ("Circuit", result.circuit_rise)):
        if rise is not None:
            lines[f"{side} energy"] = f"rose by up to {rise:.3g}" if rise else "never rose"
    console.print(table, _headline_grid(lines))


def _headline_grid(lines: dict[str, str]) -> Table:
    grid = Table.grid(padding=(0, 2))
    for name, value in lines.items():
        grid.add_row(Text(name, "bold"), Text(value))
    return grid


def _show_pictures(result: Comparison, console: Console) -> None:
    """Print some probes above what each side recalled, if all are small two-level pictures."""
    network = result.network
    input_field = network[network.input]
    shown = network[network.output]
    # A BAM whose partner field is only a code shows the field that it has restored.
    if network.restores_probe and not shown.picture:
        shown = input_field
    probe_picture = result.probes.picture or input_field.picture
    shown_picture = shown.picture
    if not shown_picture and shown is input_field:
        shown_picture = probe_picture
    if network.streams or not (probe_picture and shown_picture and shown.activation.two_level):
        return
    width = max(probe_picture[1], shown_picture[1])
    if width > _MAX_PICTURE_WIDTH:
        return
    fitting = (console.width - _LABEL_WIDTH) // (_PIXEL_WIDTH * width + _GAP_WIDTH)
    probes = telling_probes(result, min(max(fitting, 1), _MAX_PICTURES))
    grid = Table.grid(padding=(1, _GAP_WIDTH))
    grid.add_row("", *(Text(probe_name(result, probe)) for probe in probes))
    ink = "██" if console.encoding.startswith("utf") else "##"
    for name, states, picture in (
        ("probe", result.probes.values, probe_picture),
        ("ideal", result.ideal.final(shown.name), shown_picture),
        ("circuit", result.circuit.final(shown.name), shown_picture),
    ):
        grid.add_row(name, *(_drawn(states[probe].reshape(picture), ink) for probe in probes))
    console.print(grid)


def _drawn(pixels: Floats, ink: str) -> Text:
    lines = ["".join(ink if pixel > 0 else " ." for pixel in row) for row in pixels]
    return Text("\n".join(lines))
