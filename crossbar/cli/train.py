"""`crossbar train`: a subcommand for each rule, made from the rule's signature and docstring."""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter
from numpy.typing import ArrayLike

from crossbar.cli import options
from crossbar.files.networks import save_network
from crossbar.files.patterns import read_patterns
from crossbar.files.tables import parse_table
from crossbar.learning.catalogue import RULES
from crossbar.networks.network import Network
from crossbar.report.summary import describe

Out = Annotated[Path, Parameter(alias="-o", help="The file to save the network in.")]


def _vector(text: str, option: str) -> ArrayLike:
    """One number, numbers between commas, or a file of them."""
    table = read_patterns(text) if Path(text).is_file() else parse_table(text, option)
    return table.values.ravel()


def _subcommand(rule: Callable[..., Network]) -> Callable[..., None]:
    parameters = inspect.signature(rule).parameters.values()
    tables = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
    settings = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    vectors = {p.name for p in settings if p.annotation == ArrayLike}

    def train(*paths: Path, out: Path, json: bool = False, **given: Any) -> None:
        options.check_output(out, *paths, *(given[name] for name in vectors & set(given)))
        for name in vectors & set(given):
            given[name] = _vector(given[name], f"--{name.replace('_', '-')}")
        patterns = [read_patterns(path) for path in paths]
        with options.progress_bar("training"):
            network = rule(*patterns, **given)
        save_network(network, out)
        assert network.training is not None
        if json:
            sizes = {field.name: field.size for field in network.fields}
            options.print_json({"model": str(out), "fields": sizes, **asdict(network.training)})
        else:
            print(f"Wrote {out}: {describe(network)}.\n{network.training.summary}.")

    keyword = inspect.Parameter.KEYWORD_ONLY
    text = Annotated[str, Parameter(allow_leading_hyphen=True)]
    signature = inspect.Signature(
        [
            *(p.replace(kind=p.POSITIONAL_ONLY, annotation=Path) for p in tables),
            inspect.Parameter("out", keyword, annotation=Out),
            *(
                p.replace(annotation=text, default=str(p.default)) if p.name in vectors else p
                for p in settings
            ),
            inspect.Parameter("json", keyword, default=False, annotation=options.Json),
        ]
    )
    train.__dict__["__signature__"] = signature
    train.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    train.__doc__ = rule.__doc__
    return train


def _app() -> App:
    app = App(name="train", help="Learn a network from patterns and save it.")
    for place, rule in enumerate(RULES):
        app.command(_subcommand(rule), name=rule.__name__.replace("_", "-"), sort_key=place)
    return app


command = _app()
