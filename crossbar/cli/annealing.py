"""The options that `maxcut` and `qubo` share, and running either with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cyclopts import Parameter

from crossbar.cli import options
from crossbar.cli.inputs import Inputs
from crossbar.cli.options import (
    EngineName,
    EngineOptions,
    HardwareOptions,
    Json,
    OptionalOut,
    Overwrite,
    Report,
    Seed,
)
from crossbar.cli.output import checked_writer, present
from crossbar.io.disk import PathLike
from crossbar.networks.files.saved import save_network
from crossbar.studies.optimise import Optimum


@Parameter(name="*")
@dataclass(frozen=True)
class Annealing:
    """How a problem is solved.

    Attributes:
        runs: Random starts; by default 100, or 8 in ngspice.
        sweeps: The length of a run; a sweep updates each neuron once.
        noise: The comparators' noise at the start, 1σ in the units of the weights. It falls to
            0. By default it is fitted to the weights.
        known: The best value known from elsewhere, which then counts as the solution.
        engine: The circuit simulator.
        out: Save the network in this file, for netlist and the studies.
    """

    runs: int | None = None
    sweeps: int = 100
    noise: float | None = None
    known: float | None = None
    engine: EngineName = "native"
    report: Report = None
    out: OptionalOut = None
    hardware: HardwareOptions = field(default_factory=HardwareOptions)
    seed: Seed = 0
    limits: EngineOptions = field(default_factory=EngineOptions)
    overwrite: Overwrite = False
    json: Json = False

    def solve(self, solver: Callable[..., Optimum], path: Path, summary: str) -> None:
        """Run `solver`, which has its problem, and present the result.

        Args:
            path, summary: the problem's file, and what it held.
        """
        spec = self.hardware.resolve()
        read: list[PathLike] = [path, *self.hardware.files(spec)]
        writer = checked_writer(self.out, report=self.report, inputs=read, overwrite=self.overwrite)
        with options.progress_bar(self.engine) as progress:
            result = solver(
                spec,
                runs=self.runs,
                sweeps=self.sweeps,
                noise=self.noise,
                known=self.known,
                engine=self.limits.engine(self.engine),
                seed=self.seed,
                progress=progress,
            )
        if self.out:
            save_network(result.comparison.network, self.out, overwrite=self.overwrite)
        inputs = Inputs()
        inputs.note(path, summary)
        present(result, inputs, self.json, report=self.report, writer=writer)
