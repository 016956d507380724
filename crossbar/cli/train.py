"""`crossbar train`: a subcommand for each rule, made from the rule's signature and docstring."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter
from numpy.typing import ArrayLike

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.on_chip import OnChipOptions, run_on_chip
from crossbar.cli.output import checked_writer, print_json, saved_network_json
from crossbar.errors import InputError
from crossbar.io.layout import TableLayout
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.networks.files.saved import load_network, save_network
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike
from crossbar.networks.rules.catalogue import ON_CHIP, RULES
from crossbar.networks.targets import Targets
from crossbar.report.summary import describe

_NOT_ON_CHIP = OnChipOptions()

Reader = Callable[[Inputs, str], Any]
"""Turns a word of the command line into a rule's argument."""


def _read_table(inputs: Inputs, path: str) -> Patterns:
    """A rule's first table is the main file, and a BAM's second one is another."""
    is_first = not inputs.lines
    return inputs.main(path) if is_first else inputs.other(path)


def _read_sizes(_: Inputs, text: str) -> list[int]:
    """Sizes between commas; 0 for none."""
    return [] if text == "0" else options.whole_numbers(text)


def _read_network(_: Inputs, path: str) -> Network:
    return load_network(path)


_READERS: list[tuple[Any, Reader]] = [
    (PatternsLike, _read_table),
    (Targets, Inputs.targets),
    (ArrayLike, Inputs.vector),
    (Sequence[int], _read_sizes),
    (Network, _read_network),
]
"""The types that Cyclopts cannot convert, each with its reader."""


def _reader(parameter: inspect.Parameter) -> Reader | None:
    """The reader for a rule's parameter, optional or not; None if Cyclopts converts it."""
    for kind, read in _READERS:
        if parameter.annotation in (kind, kind | None):
            return read
    return None


def _as_option(parameter: inspect.Parameter) -> inspect.Parameter:
    """A rule's parameter as Cyclopts is to see it. One that has a reader becomes text."""
    is_keyword = parameter.kind is parameter.KEYWORD_ONLY
    if not is_keyword:
        parameter = parameter.replace(kind=parameter.POSITIONAL_ONLY)
    if not _reader(parameter):
        return parameter
    default = parameter.default
    if default not in (None, parameter.empty):
        default = ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
    text = Annotated[str | None, Parameter(allow_leading_hyphen=is_keyword)]
    return parameter.replace(annotation=text, default=default)


def _command_parameters(
    parameters: Collection[inspect.Parameter], in_place: bool
) -> list[inspect.Parameter]:
    """A rule's parameters with those of its output, and the layout options if it reads a table.

    Args:
        in_place: a chip can do the rule, so it gets the options for that too.
    """
    keyword = inspect.Parameter.KEYWORD_ONLY
    shown = [
        inspect.Parameter("out", keyword, annotation=options.Model),
        *map(_as_option, parameters),
        inspect.Parameter("overwrite", keyword, default=False, annotation=options.Overwrite),
        inspect.Parameter("json", keyword, default=False, annotation=options.Json),
    ]
    if any(_reader(each) is _read_table for each in parameters):
        shown.append(
            inspect.Parameter("layout", keyword, default=BY_THE_RULES, annotation=LayoutOptions)
        )
    if in_place and "seed" not in (each.name for each in parameters):
        seed = Annotated[int, Parameter(help="Draws the chip, with --on-chip.")]
        shown.append(inspect.Parameter("seed", keyword, default=0, annotation=seed))
    chip = OnChipOptions if in_place else Annotated[OnChipOptions, Parameter(show=False)]
    shown.append(inspect.Parameter("chip", keyword, default=_NOT_ON_CHIP, annotation=chip))
    return shown


def _subcommand(rule: Callable[..., Network]) -> Callable[..., None]:
    """The command that trains with `rule`. Cyclopts gets its options and help from the rule."""
    parameters = dict(inspect.signature(rule).parameters)
    parameters.pop("substrate", None)

    def train(
        *positional: Any,
        out: Path,
        layout: TableLayout = BY_THE_RULES,
        overwrite: bool = False,
        json: bool = False,
        chip: OnChipOptions = _NOT_ON_CHIP,
        **settings: Any,
    ) -> None:
        arguments = dict(zip(parameters, positional, strict=False)) | settings
        readers = {}
        for name, value in arguments.items():
            read = _reader(parameters[name]) if name in parameters else None
            if read and value is not None:
                readers[name] = read
        files = [arguments[name] for name in readers]
        checked_writer(out, inputs=files, overwrite=overwrite)
        inputs = Inputs(layout)
        for name, read in readers.items():
            arguments[name] = read(inputs, arguments[name])
        if chip.on_chip:
            run_on_chip(rule, arguments, chip, inputs, files, out, overwrite, json)
            return
        chip.require_unused()
        if arguments.keys() - parameters.keys():
            raise InputError("--seed needs --on-chip, as this rule draws nothing")
        with options.progress_bar("training"):
            network = rule(**arguments)
        save_network(network, out, overwrite=overwrite)
        _print_result(network, out, inputs, json)

    shown = _command_parameters(parameters.values(), rule in ON_CHIP)
    positional_first = sorted(shown, key=lambda each: each.kind)
    train.__dict__["__signature__"] = inspect.Signature(positional_first)
    train.__annotations__ = {each.name: each.annotation for each in shown}
    train.__doc__ = rule.__doc__
    return train


def _print_result(network: Network, out: Path, inputs: Inputs, as_json: bool) -> None:
    assert network.training is not None
    if as_json:
        print_json(
            saved_network_json(network, out) | asdict(network.training) | {"inputs": inputs.lines}
        )
    else:
        inputs.show()
        summary = network.training.summary
        print(f"Wrote {out}: {describe(network)}.\n{summary[0].upper()}{summary[1:]}.")


def _app() -> App:
    app = App(name="train", help="Learn a network from patterns and save it.")
    for place, rule in enumerate(RULES):
        app.command(_subcommand(rule), name=rule.__name__.replace("_", "-"), sort_key=place)
    return app


command = _app()
