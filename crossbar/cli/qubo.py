"""`crossbar qubo`."""

from functools import partial
from pathlib import Path

from crossbar.cli.annealing import Annealing
from crossbar.files.problems import qubo_in
from crossbar.studies.optimise import qubo


def command(file: Path, /, *, annealing: Annealing = Annealing()) -> None:
    """Find the bits x with the lowest xᵀQx, with an annealed Hopfield circuit.

    Args:
        file: Q in qbsolv's or Biq Mac's form, or as a square matrix.
    """
    q, form = qubo_in(file)
    annealing.solve(partial(qubo, q), file, f"{len(q)} variables ({form})")
