"""`crossbar maxcut`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import (
    EngineName,
    EngineOptions,
    HardwareOptions,
    Json,
    OptionalOut,
    Report,
    Seed,
)
from crossbar.errors import InputError
from crossbar.files.graphs import GraphForm, read_graph
from crossbar.files.networks import save_network
from crossbar.studies.optimise import maxcut


def command(
    graph: Path,
    /,
    *,
    runs: int | None = None,
    sweeps: int = 100,
    noise: float | None = None,
    known: float | None = None,
    form: GraphForm = "auto",
    engine: EngineName = "native",
    report: Report = None,
    out: OptionalOut = None,
    hardware: HardwareOptions = HardwareOptions(),
    seed: Seed = 0,
    limits: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Find a graph's largest cut with an annealed Hopfield circuit.

    Args:
        graph: A rudy file, or a list of edges 'u v' or 'u v weight'.
        runs: Random starts; by default 100, or 8 in ngspice.
        sweeps: The length of a run; a sweep updates each neuron once.
        noise: The comparators' noise at the start, 1σ in the units of the weights. It falls to
            0. By default it is fitted to the weights.
        known: The largest cut known from elsewhere, which then counts as the solution.
        form: Whether the first row is rudy's 'nodes edges', where the file does not tell.
        engine: The circuit simulator.
        out: Save the network in this file, for netlist and the studies.
    """
    spec, simulator = hardware.resolve(), limits.engine(engine)
    if out and out == report:
        raise InputError("--out and --report name the same file")
    for path in filter(None, (report, out)):
        options.check_output(path, graph, *hardware.files(spec))
    problem = read_graph(graph, form)
    with options.progress_bar(engine) as progress:
        result = maxcut(
            problem,
            spec,
            runs=runs,
            sweeps=sweeps,
            noise=noise,
            known=known,
            engine=simulator,
            seed=seed,
            progress=progress,
        )
    if out:
        save_network(result.comparison.network, out)
    options.present(result, json, report=report)
