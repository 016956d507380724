"""Running a rule twice: exactly, and on a chip."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.life import age
from crossbar.engines.base import Engine, Progress, quiet
from crossbar.engines.choice import as_engine
from crossbar.errors import InputError
from crossbar.hardware.compatibility import idle_settings, notes_on_pulses
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.probes import as_probes
from crossbar.networks.recall import ideal_recall
from crossbar.networks.rules.catalogue import ON_CHIP
from crossbar.networks.rules.parameters import Rule
from crossbar.networks.stimulus import Stimulus, stimulate
from crossbar.networks.targets import Targets, score, with_targets
from crossbar.networks.trace import Trace
from crossbar.numeric import require_positive
from crossbar.studies.measuring import measure_opamp
from crossbar.training.design import learning_chip, weight_room
from crossbar.training.hardware import hardware_for_learning
from crossbar.training.reading import ReadingCost, solvers_of
from crossbar.training.result import LearningCurve, OnChipTraining
from crossbar.training.scaling import learn_with_scaling_step, needs_scaling_step, notes_on_inputs
from crossbar.training.substrates import ChipRun, IdealRun, with_weights
from crossbar.training.updates import Method, Updates, as_updates

_MORE_EPOCHS = 20
"""By default a chip may take twice the ideal rule's epochs, and so many more."""


def train_on_chip(
    rule: Rule,
    *tables: Any,
    hardware: Hardware | str = "ideal",
    update: Updates | Method = "stochastic",
    engine: Engine | str = "native",
    weight_range: float | None = None,
    test: PatternsLike | None = None,
    test_targets: Targets | None = None,
    seed: int = 0,
    progress: Progress = quiet,
    **settings: Any,
) -> OnChipTraining:
    """Learn with a rule exactly, design a chip for the ranges that this took, and learn on that.

    If the inputs are very uneven and the rule scales them, as `adaline` and `backprop` do, the
    chip's network starts with a digital step that scales them too. It still takes raw probes.

    Args:
        rule: `hopfield`, `little`, `bam`, `hebbian`, `competitive`, `perceptron`, `adaline` or
            `backprop`.
        tables, settings: the rule's own arguments.
        hardware: its `pulse` settings say how the cells change; without any, by constant steps.
        engine: does every read, `native` or `ngspice`.
        weight_range: the weight that half the conductance range stands for. By default it is, in
            each layer, one and a half times the ideal rule's largest, or more if `pulse.zero` is
            near an end.
        test, test_targets: examples to measure accuracy on, in place of those that it learns from.
        seed: draws the chip and the pulses, and is the rule's seed too.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> targets = [[1], [-1], [-1], [-1]]
        >>> result = crossbar.train_on_chip(
        ...     crossbar.perceptron, inputs, targets, hardware="pulsed-ecram", dead_zone=0.5
        ... )
        >>> result.chip_curve.accuracy, result.chip.writing.pulses > 0
        (1.0, True)
    """
    _check_rule(rule, settings)
    if weight_range is not None:
        require_positive(weight_range=weight_range)
    updates = as_updates(update)
    simulator = as_engine(engine)
    spec = hardware_for_learning(measure_opamp(hardware))
    if "seed" in signature(rule).parameters:
        settings = settings | {"seed": seed}
    learn = partial(rule, *tables, **settings)

    ideal_run = IdealRun()
    ideal = learn(substrate=ideal_run)
    if ideal_run.is_a_memory and updates.method == "tiki-taka":
        raise InputError(
            "tiki-taka passes one row on for each update, so a memory's few patterns would never "
            "reach its weights; use another update"
        )
    given = signature(rule).bind(*tables, **settings).arguments
    notes = []
    if not ideal_run.is_a_memory:
        inputs = as_probes(ideal, given["inputs"])
        scaler = ideal_run.matrices[0].scaler
        if needs_scaling_step(ideal, scaler, inputs):
            learn = partial(learn_with_scaling_step, learn, scaler, inputs)
            ideal_run = IdealRun()  # once more, to watch the ranges of the scaled signals
            ideal = learn(substrate=ideal_run)
        notes += notes_on_inputs(ideal, inputs)
    exam = _exam(ideal, given, test, test_targets, seed, stores=ideal_run.is_a_memory)
    encodings = ideal_run.encodings(ideal)
    roomy = ideal_run.with_room(ideal)
    reaches = [
        synapses.reach(
            encoding,
            roomy[link.source].full_scale,
            weight_room(spec.for_layer(link.target)),
            weight_range,
        )
        for synapses, encoding, link in zip(
            ideal_run.matrices, encodings, roomy.connections, strict=False
        )
    ]

    design = learning_chip(roomy, spec, seed, dict(enumerate(reaches)))
    most_epochs = settings.get("epochs") or 2 * ideal_run.done + _MORE_EPOCHS
    measure = partial(exam.of_chip, simulator) if exam else None
    with solvers_of(simulator, design.circuit) as solvers:
        plans = list(zip(encodings, reaches, strict=True))
        chip_run = ChipRun(design, plans, updates, solvers, ideal, measure, most_epochs, progress)
        chip = chip_run.chip(learn(substrate=chip_run))

    ideal_accuracies = {}
    if exam:
        for done, snapshot in ideal_run.snapshots.items():
            if done == ideal_run.done:  # the finished network stands for that one
                continue
            weights = [each.for_network(own) for each, own in zip(encodings, snapshot, strict=True)]
            ideal_accuracies[done] = exam.of_network(with_weights(ideal, weights), done)
        ideal_accuracies[ideal_run.done] = exam.of_network(ideal, ideal_run.done)
        chip_run.measure_finished(chip)
        notes += _note_on_weights_alone(exam, chip, chip_run)
    chip = age(chip, spec.cell.time)
    costs = [cost for matrix in chip_run.matrices for cost in matrix.reading_costs]
    return OnChipTraining(
        chip=chip,
        ideal=ideal,
        ideal_curve=LearningCurve(tuple(ideal_run.errors), ideal_accuracies),
        chip_curve=LearningCurve(tuple(chip_run.errors), chip_run.accuracies),
        updates=updates,
        engine=simulator.name,
        weight_ranges={
            link.target: reach.weight
            for link, reach in zip(ideal.connections, reaches, strict=False)
        },
        reading=ReadingCost(*map(sum, zip(ReadingCost(0, 0.0, 0.0), *costs, strict=True))),
        is_tested=test is not None,
        notes=(*notes, *_notes(chip, chip_run)),
        findings=tuple(_findings(chip_run)),
    )


def _check_rule(rule: Rule, settings: Mapping[str, Any]) -> None:
    if rule not in ON_CHIP:
        names = ", ".join(each.__name__ for each in ON_CHIP)
        given = getattr(rule, "__name__", repr(rule))
        raise InputError(f"a crossbar cannot do {given} in place; it can do the rules {names}")
    if settings.get("storage", "hebb") != "hebb":
        raise InputError(f"a crossbar can do only hebb storage in place, not {settings['storage']}")
    if settings.get("programming_sigma") or settings.get("levels"):
        raise InputError("programming_sigma and levels imitate a chip; on one, leave them out")


@dataclass(frozen=True)
class _Exam:
    """Probes with their right answers.

    Attributes:
        stores: they are a memory's patterns, of which only those stored so far count.
    """

    stimulus: Stimulus
    targets: Any
    stores: bool

    def of_network(self, network: Network, done: int) -> float:
        return self._accuracy(partial(ideal_recall, network), done)

    def of_chip(self, engine: Engine, chip: Chip, done: int) -> float:
        return self._accuracy(partial(engine.recall, chip), done)

    def _accuracy(self, recall: Callable[[Stimulus], Trace], done: int) -> float:
        if not self.stores:
            return score(recall(self.stimulus), self.targets).accuracy
        return score(recall(self.stimulus.take(list(range(done)))), self.targets[:done]).accuracy


def _exam(
    network: Network,
    given: Mapping[str, Any],
    test: PatternsLike | None,
    test_targets: Targets | None,
    seed: int,
    stores: bool,
) -> _Exam | None:
    """What accuracy is measured on, if anything has right answers."""
    if stores:
        if test is not None or test_targets is not None:
            raise InputError("a memory is tested on the patterns that it stores; leave test out")
        keys = as_probes(network, np.asarray(network[network.input].memories))
        return _Exam(stimulate(network, keys, seed), network[network.output].memories, stores)
    if test is None and test_targets is not None:
        raise InputError("test_targets needs the test inputs too")
    probes = as_probes(network, given["inputs"] if test is None else test)
    wanted = given.get("targets") if test is None else test_targets
    _, targets = with_targets(network, probes, wanted)
    if targets is None and test is not None:
        raise InputError("the test examples have no labels of this network's; give test_targets")
    if targets is None:
        return None
    exam = _Exam(stimulate(network, probes, seed), targets, stores)
    exam.of_network(network, 0)  # so that targets which do not fit are refused before a long run
    return exam


def _note_on_weights_alone(exam: _Exam, chip: Chip, run: ChipRun) -> list[str]:
    alone = exam.of_network(chip.network, run.done)
    if alone == run.accuracies[run.done]:
        return []
    return [f"A count in the chip's summary is that of its weights alone, which score {alone:.1%}."]


def _findings(run: ChipRun) -> Iterator[str]:
    if overranges := sum(matrix.overranges for matrix in run.matrices):
        yield (
            f"{overranges:,} reads reached twice the ideal rule's largest signal, for which the "
            "ADCs and the amplifiers were set, and may have been clipped."
        )
    if run.has_untransferred_lines:
        yield "There were fewer updates than rows, so tiki-taka never reached some weights."


def _notes(chip: Chip, run: ChipRun) -> Iterator[str]:
    hardware = chip.tile_hardware
    if not all(each.pulse.law for each in hardware):
        yield "With no pulse.law, the cells are ideal, and move by constant steps."
    yield from _findings(run)
    if chip.hardware.cell.time:
        yield "The curves are those while it learnt; the saved chip has aged by cell.time."
    yield from notes_on_pulses(hardware)
    yield from idle_settings(chip.network, hardware, trained=True)
