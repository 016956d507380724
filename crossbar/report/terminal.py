"""Results for a terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from crossbar.numeric import Floats
from crossbar.report.summary import headline, printable, probe_name, probe_table, telling_probes
from crossbar.studies.compare import Comparison
from crossbar.studies.stability import Stability

if TYPE_CHECKING:
    from crossbar.report.reports import Result

_ROWS = 30
_PICTURES = 8
_WIDEST = 16


def show(result: "Result | Stability") -> None:
    """Print a comparison, with its patterns if they are small pictures, or a study."""
    console = Console(highlight=False, markup=False, emoji=False)
    if isinstance(result, Comparison):
        _show_comparison(result, console)
    elif isinstance(result, Stability):
        _show_stability(result, console)
    else:
        from crossbar.report.reports import document_of  # matplotlib is slow to import

        document = document_of(result)
        for title, columns in document.tables.items():
            if rows := list(zip(*columns.values(), strict=True)):
                headings = (Column(name.replace(".", ".\n"), overflow="fold") for name in columns)
                table = Table(
                    *headings,
                    title=title,
                    title_justify="left",
                    box=box.SIMPLE_HEAD,
                    padding=(0, 1, 0, 0),
                )
                for row in rows[:_ROWS]:
                    table.add_row(*map(Text, row))
                table.caption = f"{_ROWS} of {len(rows)} rows" if len(rows) > _ROWS else None
                console.print(table)
        console.print(_totals(document.headline))


def _show_comparison(result: Comparison, console: Console) -> None:
    _pictures(result, console)
    probes = telling_probes(result, _ROWS)
    columns = probe_table(result, probes)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row), style="red" if row[1] == "NO" else "")
    if len(probes) < len(result.probes):
        table.caption = f"{len(probes)} of {len(result.probes)} probes; --json has them all"
    console.print(table, _totals(headline(result)))


def _show_stability(result: Stability, console: Console) -> None:
    """Print the attractors with the largest basins, and whether the energy ever rose."""
    table = Table("State", "Outcome", "Energy", "Ideal basin", "Circuit basin", box=box.SIMPLE_HEAD)
    for each in result.attractors[:_ROWS]:
        energy = "-" if each.energy is None else f"{each.energy:.4g}"
        cells = "\n".join(each.states), printable(each.outcome), energy
        table.add_row(*map(Text, cells), str(each.ideal_basin), str(each.circuit_basin))
    if len(result.attractors) > _ROWS:
        table.caption = f"{_ROWS} of {len(result.attractors)} attractors; --json has them all"
    lines = {k: v for k, v in headline(result.comparison).items() if k != "Network energy"}
    for side, rise in (("Ideal", result.ideal_rise), ("Circuit", result.circuit_rise)):
        if rise is not None:
            lines[f"{side} energy"] = f"rose by up to {rise:.3g}" if rise else "never rose"
    console.print(table, _totals(lines))


def _totals(lines: dict[str, str]) -> Table:
    totals = Table.grid(padding=(0, 2))
    for name, value in lines.items():
        totals.add_row(Text(name, "bold"), Text(value))
    return totals


def _pictures(result: Comparison, console: Console) -> None:
    network = result.network
    entry, output = network[network.input], network[network.output]
    entry_picture = result.probes.picture or entry.picture
    # A BAM whose partner field is only a code shows the field that it has restored.
    shown = entry if network.restores_probe and not output.picture else output
    output_picture = shown.picture or (entry_picture if entry is shown else None)
    if network.streams or not (entry_picture and output_picture and shown.activation.two_level):
        return
    width = max(entry_picture[1], output_picture[1])
    if width > _WIDEST:
        return
    probes = telling_probes(result, min(_PICTURES, max((console.width - 8) // (2 * width + 3), 1)))
    grid = Table.grid(padding=(1, 3))
    grid.add_row("", *(Text(probe_name(result, probe)) for probe in probes))
    on = "██" if console.encoding.startswith("utf") else "##"
    for name, states, picture in (
        ("probe", result.probes.values, entry_picture),
        ("ideal", result.ideal.final(shown.name), output_picture),
        ("circuit", result.circuit.final(shown.name), output_picture),
    ):
        grid.add_row(name, *(_drawn(states[probe].reshape(picture), on) for probe in probes))
    console.print(grid)


def _drawn(pixels: Floats, on: str) -> Text:
    return Text("\n".join("".join(on if pixel > 0 else " ." for pixel in row) for row in pixels))
