"""A netlist to keep. Writing one needs no ngspice."""

from dataclasses import replace
from typing import Literal

import numpy as np

from crossbar.engines.native.engine import Native
from crossbar.engines.ngspice.decks import exported
from crossbar.errors import InputError, unknown
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.schedule import Clocked
from crossbar.studies.setup import prepare


def netlist(
    network: Network,
    probes: PatternsLike,
    hardware: Hardware | str = "ideal",
    *,
    calibration: PatternsLike | None = None,
    seed: int = 0,
    wires: Literal["full", "terminal"] = "full",
    sweeps: int | None = None,
) -> str:
    """The chip that `compare` simulates for the same arguments, as text for `ngspice -b`.

    Args:
        wires: every wire segment, or each array's exact terminal equivalent, which runs faster.
        sweeps: how long each probe of a clocked network runs. By default, as long as this chip
            needs to settle, as found by the native engine.
    """
    if wires not in ("full", "terminal"):
        raise unknown("choice of wires", wires, ("full", "terminal"))
    clocked = isinstance(network.schedule, Clocked)
    if sweeps is not None:
        if not isinstance(network.schedule, Clocked):
            raise InputError("only a clocked network runs in sweeps")
        network = network.with_schedule(replace(network.schedule, sweeps=sweeps))
    chip, stimulus = prepare(network, probes, hardware, seed, calibration)
    lengths = np.full(len(stimulus), stimulus.sweeps)
    if clocked and sweeps is None:
        lengths = Native().recall(chip, stimulus).steps
    return exported(chip, stimulus, lengths.tolist(), wires == "terminal")
