"""`crossbar stability`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.inputs import Inputs
from crossbar.cli.options import EngineName, EngineOptions, HardwareOptions, Json, Seed, Start
from crossbar.cli.output import present
from crossbar.cli.subject import open_subject
from crossbar.studies.stability import stability


def command(
    model: Path,
    /,
    *,
    engine: EngineName = "native",
    hardware: HardwareOptions = HardwareOptions(),
    seed: Seed = 0,
    start: Start = None,
    limits: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """List the attractors and basins of a small network, ideal and circuit.

    Args:
        model: A network with feedback and at most 16 inputs, from 'crossbar train'.
        engine: The circuit simulator.
    """
    subject = open_subject(model, hardware, seed, start)
    with options.progress_bar(engine) as progress:
        result = stability(
            subject.model,
            subject.hardware,
            engine=limits.engine(engine),
            seed=subject.seed,
            progress=progress,
        )
    present(result, Inputs(), json)
