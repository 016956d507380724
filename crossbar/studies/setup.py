"""The steps that every study of a network starts with."""

from crossbar.hardware.chip import Chip
from crossbar.hardware.mapping import program
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.stimulus import Stimulus, stimulate


def prepare(
    network: Network,
    probes: PatternsLike,
    hardware: Hardware | str,
    seed: int,
    calibration: PatternsLike | None,
) -> tuple[Chip, Stimulus]:
    """A chip whose ranges fit `calibration` or else the probes, and the stimulus of the probes."""
    stimulus = stimulate(network, probes, seed)
    return program(
        network, hardware, seed, probes if calibration is None else calibration
    ), stimulus
