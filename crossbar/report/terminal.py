"""Results for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from crossbar.numeric import Floats
from crossbar.report.summary import headline, probe_name, probe_table, telling_probes
from crossbar.studies.compare import Comparison

_ROWS = 30
_PICTURES = 8
_WIDEST = 16


def show(result: Comparison) -> None:
    """Print a comparison: the patterns if they are small pictures, a table, and the totals."""
    console = Console(highlight=False, markup=False, emoji=False)
    _pictures(result, console)
    probes = telling_probes(result, _ROWS)
    columns = probe_table(result, probes)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row), style="red" if row[1] == "NO" else "")
    if len(probes) < len(result.probes):
        table.caption = f"{len(probes)} of {len(result.probes)} probes; --json has them all"
    totals = Table.grid(padding=(0, 2))
    for name, value in headline(result).items():
        totals.add_row(Text(name, "bold"), Text(value))
    console.print(table, totals)


def _pictures(result: Comparison, console: Console) -> None:
    network = result.network
    entry, output = network[network.input], network[network.output]
    entry_picture = result.probes.picture or entry.picture
    output_picture = output.picture or (entry_picture if entry is output else None)
    if not (entry_picture and output_picture and result.digital):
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
        ("ideal", result.ideal.outputs, output_picture),
        ("circuit", result.circuit.outputs, output_picture),
    ):
        grid.add_row(name, *(_drawn(states[probe].reshape(picture), on) for probe in probes))
    console.print(grid)


def _drawn(pixels: Floats, on: str) -> Text:
    return Text("\n".join("".join(on if pixel > 0 else " ." for pixel in row) for row in pixels))
