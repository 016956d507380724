"""`crossbar maxcut`."""

from functools import partial
from pathlib import Path

from crossbar.cli.annealing import Annealing
from crossbar.networks.files.problems import GraphForm, read_graph
from crossbar.studies.optimise import maxcut


def command(
    graph: Path, /, *, form: GraphForm = "auto", annealing: Annealing = Annealing()
) -> None:
    """Find a graph's largest cut with an annealed Hopfield circuit.

    Args:
        graph: A rudy, DIMACS or MatrixMarket file, a list of edges, or an adjacency matrix.
        form: What the file is, where it does not tell.
    """
    problem = read_graph(graph, form)
    summary = f"{len(problem)} nodes and {problem.size()} edges ({problem.graph['form']})"
    annealing.solve(partial(maxcut, problem), graph, summary)
