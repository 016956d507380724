"""`crossbar train KIND --on-chip`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from crossbar.cli.inputs import Inputs
from crossbar.cli.options import EngineName, HardwareOptions, Repeated, Usual, progress_bar
from crossbar.cli.output import checked_writer, present
from crossbar.errors import InputError
from crossbar.networks.rules.parameters import Rule
from crossbar.studies.saved_chips import save_chip
from crossbar.training.training import train_on_chip
from crossbar.training.updates import Method, Updates


@Parameter(name="*", group="Learning on the chip")
@dataclass(frozen=True)
class OnChipOptions:
    """Learning in the circuit.

    Attributes:
        on_chip: Learn on a chip as well as exactly, and save the chip with its cells.
        hardware: A preset such as pulsed-ecram, or a TOML file. Join several with +.
        set: One setting as section.key=value, such as pulse.step=0.01. Repeatable.
        update: How a change of the weights becomes pulses.
        engine: The circuit simulator that does every read.
        weight_range: The weight that half the conductance range stands for. By default, one and a
            half times the ideal rule's largest in each layer.
        train_length: The most slots in one example's pulse trains; by default, as many as it needs.
        auxiliary_gain: Tiki-Taka's second array gets so many times each update.
        transfer_rate: The share of a row of that array that Tiki-Taka adds to the weights.
        test: Examples to measure accuracy on, in place of those that it learns from.
        test_targets: Their targets; by default, their labels.
        report: Write a self-contained HTML report to this file.
    """

    on_chip: Annotated[bool, Parameter(negative=())] = False
    hardware: str = Usual("ideal")
    set: Repeated = None
    update: Method = Updates.method
    engine: EngineName = "native"
    weight_range: float | None = None
    train_length: int | None = None
    auxiliary_gain: float = Updates.auxiliary_gain
    transfer_rate: float = Updates.transfer_rate
    test: Path | None = None
    test_targets: Path | None = None
    report: Path | None = None

    def require_unused(self) -> None:
        """Refuse options that only --on-chip would act on."""
        for option in fields(self):
            if getattr(self, option.name) != option.default:
                raise InputError(f"--{option.name.replace('_', '-')} needs --on-chip")


def run_on_chip(
    rule: Rule,
    arguments: Mapping[str, Any],
    chosen: OnChipOptions,
    inputs: Inputs,
    files: list[str],
    out: Path,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Train with the rule's `arguments`, which were read from `files`, and save the chip."""
    choice = HardwareOptions(chosen.hardware, chosen.set)
    hardware = choice.resolve()
    read = [*files, chosen.test, chosen.test_targets, *choice.files(hardware)]
    writer = checked_writer(out, report=chosen.report, inputs=read, overwrite=overwrite)
    updates = Updates(
        chosen.update, chosen.train_length, chosen.auxiliary_gain, chosen.transfer_rate
    )
    test = inputs.like(chosen.test, arguments.get("inputs")) if chosen.test else None
    with progress_bar("training on the chip") as progress:
        result = train_on_chip(
            rule,
            hardware=hardware,
            update=updates,
            engine=chosen.engine,
            weight_range=chosen.weight_range,
            test=test,
            test_targets=inputs.targets(chosen.test_targets),
            progress=progress,
            **arguments,
        )
    save_chip(result.chip, out, overwrite=overwrite)
    written = " and ".join(str(path) for path in (out, chosen.report) if path)
    present(result, inputs, as_json, f"Wrote {written}", chosen.report, writer)
