"""The steps that every study of a network starts with."""

from crossbar.hardware.chip import Chip
from crossbar.hardware.mapping import program
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.recall import calibrated
from crossbar.networks.stimulus import Stimulus, stimulate


def prepare(
    network: Network, probes: PatternsLike, hardware: Hardware | str, seed: int
) -> tuple[Chip, Stimulus]:
    """A chip whose ranges fit the probes, and the stimulus that presents them."""
    stimulus = stimulate(network, probes, seed)
    return program(calibrated(network, probes, seed=seed), hardware, seed), stimulus
