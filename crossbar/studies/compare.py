"""Recalling the same probes with the algorithm and with one chip."""

from crossbar.chips.chip import Chip
from crossbar.engines.base import Engine, Progress, quiet, require_support, time_limit
from crossbar.engines.choice import as_engine
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.probes import as_probes, recoded_probes
from crossbar.networks.recall import ideal_recall
from crossbar.networks.stimulus import stimulate
from crossbar.networks.targets import (
    Targets,
    score,
    tolerance_for,
    with_guessed_classes,
    with_targets,
)
from crossbar.networks.trace import Trace
from crossbar.numeric import require_positive
from crossbar.studies.comparison import Comparison
from crossbar.studies.subject import chip_for


def compare(
    network: Network | Chip,
    probes: PatternsLike,
    hardware: Hardware | str | None = None,
    *,
    targets: Targets | None = None,
    engine: Engine | str = "ngspice",
    calibration: PatternsLike | None = None,
    seed: int | None = None,
    tolerance: float = 0.05,
    progress: Progress = quiet,
) -> Comparison:
    """Recall `probes` with the algorithm and with one chip.

    Args:
        network: or a chip, which has its own hardware, calibration and seed.
        probes: (probes, input size).
        hardware: a specification, or the name of a preset; by default `ideal`.
        targets: right outputs or class labels, to measure accuracy. By default, the probes'
            labels, if they are classes of the network.
        engine: `ngspice` or `native`, or an engine with its options set.
        calibration: typical inputs that set the chip's ranges; by default the network's own serve.
        seed: draws the chip and the update order; by default 0.
        tolerance: graded outputs agree within this share of their full scale. For an imported
            network, that share shrinks if the outputs swing by less than their size.

    Example:
        >>> memory = crossbar.hopfield([[1, 1, -1, -1]])
        >>> result = crossbar.compare(memory, [[1, 1, 1, -1]], "realistic", engine="native")
        >>> result.circuit.outputs.tolist(), result.agreement
        ([[1.0, 1.0, -1.0, -1.0]], 1.0)
    """
    require_positive(tolerance=tolerance)
    simulator = as_engine(engine)
    timeout = time_limit(simulator)
    chip = chip_for(network, hardware, seed, calibration, probes, timeout)
    return compare_chip(chip, probes, targets, simulator, tolerance, progress)


def compare_chip(
    chip: Chip,
    probes: PatternsLike,
    targets: Targets | None,
    simulator: Engine,
    tolerance: float = 0.05,
    progress: Progress = quiet,
    ideal: Trace | None = None,
) -> Comparison:
    """The same for a chip.

    Args:
        ideal: the algorithm's recall of these probes, if another chip of the network has had it.
    """
    patterns = as_probes(chip.network, probes)
    labelled, targets = with_targets(chip.network, patterns, targets)
    chip = chip.with_network(labelled)
    require_support(simulator, chip.circuit)

    stimulus = stimulate(chip.network, patterns, chip.seed)
    if ideal is None:
        ideal = ideal_recall(chip.network, stimulus, time_limit(simulator))
        if targets is None:
            ideal = with_guessed_classes(ideal)
            chip = chip.with_network(ideal.network)
    else:
        ideal = ideal.with_network(chip.network)
    tolerance = tolerance_for(ideal, tolerance)
    # Scored first, so that targets which do not fit are refused before a long simulation.
    ideal_score = None if targets is None else score(ideal, targets, tolerance)
    circuit = simulator.recall(chip, stimulus, progress)
    circuit_score = None if targets is None else score(circuit, targets, tolerance, ideal)
    recoded = tuple(recoded_probes(chip.network, probes))
    return Comparison(
        chip, patterns, ideal, circuit, simulator, tolerance, ideal_score, circuit_score, recoded
    )
