"""Engines by name."""

from crossbar.engines.base import Engine
from crossbar.engines.native.engine import Native
from crossbar.engines.ngspice.engine import Ngspice
from crossbar.errors import unknown


def as_engine(engine: Engine | str) -> Engine:
    """`engine` itself, or the engine of that name with its defaults."""
    if not isinstance(engine, str):
        return engine
    engines: dict[str, Engine] = {"ngspice": Ngspice(), "native": Native()}
    if engine.lower() not in engines:
        raise unknown("engine", engine, engines)
    return engines[engine.lower()]
