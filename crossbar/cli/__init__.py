"""The `crossbar` command. A command's module is imported only when it runs, so help is quick."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from importlib.metadata import version
from io import TextIOWrapper
from keyword import iskeyword

from cyclopts import App, CycloptsError, Parameter

from crossbar.errors import CrossbarError, InputError

_COMMANDS = {
    "demo": "Recall damaged letters with a Hopfield memory and a BAM, in ngspice.",
    "lab": "Open a workbench in the browser.",
    "examples": "Copy the patterns, networks and scripts that the tutorials use.",
    "ocr": "Train character recognisers, and test them and their circuits.",
    "train": "Learn a network from patterns and save it.",
    "import": "Turn an ONNX model, or plain weights, into a network.",
    "fit": "Turn measurements of cells into a device.",
    "compare": "Recall probes with the algorithm and with the circuit.",
    "netlist": "Write the circuit as a netlist that plain ngspice runs.",
    "board": "Make a small network into a board to solder, and test that in ngspice.",
    "solve": "Find the column currents of a bare array.",
    "maxcut": "Find a graph's largest cut with an annealed Hopfield circuit.",
    "qubo": "Minimise a quadratic function of bits with an annealed Hopfield circuit.",
    "sweep": "Find recall, yield, energy and latency over many chips and settings.",
    "explain": "Rank the effects that make the circuit differ from the ideal.",
    "design": "Find the cheapest hardware that is good enough.",
    "hardware": "List the presets, or write a commented hardware file to start from.",
    "parts": "List every cell of a chip, with its role, its pulses and its conductance.",
    "stability": "List the attractors and basins of a small network, ideal and circuit.",
}
_NOT_FLAGS = {
    "arrays": "FILE:NAME",
    "fit": "'crossbar fit'",
    "import_onnx": "'crossbar import'",
    "read_graph": "'crossbar maxcut'",
    "read_qubo": "'crossbar qubo'",
    "save_network": "'crossbar train' or 'crossbar import'",
}
"""The names in the library's errors for which the command line has no flag."""
_STANDARD_OUTPUT = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
_FAILED = 1
_BAD_INPUT = 2
_INTERRUPTED = 130
"""What a shell reports for a process that Ctrl-C ended."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for bad input, 1 for a failed simulation."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has µ, or a user's label
    words = list(sys.argv[1:] if arguments is None else arguments)
    app = _app(names_command=bool(words) and words[0] in _COMMANDS)
    try:
        # A file that goes to standard output has it to itself.
        is_taken = any(word.rpartition("=")[2] in _STANDARD_OUTPUT for word in words)
        with redirect_stdout(sys.stderr if is_taken else sys.stdout):
            app(words, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CrossbarError as error:
        print(f"crossbar: {error.spelt(partial(_as_flag, app, words))}", file=sys.stderr)
        return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    except CycloptsError as error:
        print(f"crossbar: {error}", file=sys.stderr)
        return _BAD_INPUT
    except MemoryError:
        print("crossbar: out of memory; use fewer probes or a smaller network", file=sys.stderr)
        return _FAILED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has had enough
            file = f"{error.filename}: " if error.filename else ""
            print(f"crossbar: {file}{error.strerror or error}", file=sys.stderr)
        _give_up_failed_output()
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _app(names_command: bool) -> App:
    """The parser, with each command registered by the name of its module."""
    app = App(
        name="crossbar",
        help="Simulate neural networks as resistor crossbars.",
        version=lambda: version("crossbar-sim"),
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
        # Markdown reflows a command's help, but is too slow to import for the list of commands.
        help_format="markdown" if names_command else "plaintext",
    )
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        module = f"{name}_" if iskeyword(name) else name
        app.command(f"crossbar.cli.{module}:command", name=name, help=summary, sort_key=place)
    return app


def _as_flag(app: App, words: list[str], name: str, value: object) -> str | None:
    """The `Spelling` of the command that `words` ran, which knows only that command's flags."""
    _, (*_, command), _ = app.parse_commands(words)
    word = "from" if name == "probed_at" else name.replace("_", "-")
    flag = f"--no-{word}" if value is False else f"--{word}"
    if not any(flag in argument.names for argument in command.assemble_argument_collection()):
        return _NOT_FLAGS.get(name)
    return flag if value is None or isinstance(value, bool) else f"{flag} {value}"


def _give_up_failed_output() -> None:
    """Close standard output if it cannot be written, or Python fails on it again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
