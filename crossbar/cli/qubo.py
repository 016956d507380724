"""`crossbar qubo`."""

from functools import partial
from pathlib import Path

from crossbar.cli.annealing import Annealing
from crossbar.networks.files.problems import QuboForm, qubo_in
from crossbar.studies.optimise import qubo


def command(file: Path, /, *, form: QuboForm = "auto", annealing: Annealing = Annealing()) -> None:
    """Find the bits x with the lowest xᵀQx, with an annealed Hopfield circuit.

    Args:
        file: Q in qbsolv's or Biq Mac's form, as a list 'i j value', or as a square matrix.
        form: What the file is, where it does not tell.
    """
    q, found_form = qubo_in(file, form)
    annealing.solve(partial(qubo, q), file, f"{len(q)} variables ({found_form})")
