"""What the page's buttons do, apart from HTTP."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from secrets import token_hex
from threading import Lock
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from crossbar.chips.chip import Chip
from crossbar.chips.life import program
from crossbar.engines.base import Engine, Waveforms
from crossbar.engines.native.engine import Native
from crossbar.engines.ngspice.effort import in_words
from crossbar.engines.ngspice.engine import Ngspice
from crossbar.engines.ngspice.session import Session
from crossbar.errors import InputError, SimulationError
from crossbar.lab.choices import MAX_PIXELS, hardware_at, trained
from crossbar.lab.views import recall_view
from crossbar.networks.network import Network
from crossbar.networks.outcomes import outcomes
from crossbar.networks.patterns import Patterns
from crossbar.networks.probes import as_probes
from crossbar.networks.recall import ideal_recall, recall
from crossbar.networks.stimulus import Stimulus, stimulate
from crossbar.networks.trace import Trace
from crossbar.report.summary import describe, printable
from crossbar.studies.comparison import ENGINES_AGREE, Comparison, engine_difference
from crossbar.studies.netlist import Netlist, netlist

T = TypeVar("T")

NATIVE_SECONDS = 10.0
NGSPICE_SECONDS = 300.0
_PATIENCE = 15.0
_KEPT = 32
_SHOWN = 72

Pixels = Annotated[list[Literal[-1, 1]], Field(min_length=1, max_length=MAX_PIXELS)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class RecallRequest(BaseModel):
    """A trained network, a probe, the sliders' stops and the chip's seed."""

    network: str
    probe: Pixels
    sliders: dict[str, int] = {}
    seed: Seed = 0


class _Shelf(Generic[T]):
    """The things that were used last, each under a name that cannot be guessed."""

    def __init__(self, remedy: str) -> None:
        self._items = OrderedDict[str, T]()
        self._lock = Lock()
        self._remedy = remedy

    def put(self, item: T) -> str:
        key = token_hex(16)
        with self._lock:
            self._items[key] = item
            if len(self._items) > _KEPT:
                self._items.popitem(last=False)
        return key

    def get(self, key: str) -> T:
        with self._lock:
            if key not in self._items:
                raise InputError(self._remedy)
            self._items.move_to_end(key)
            return self._items[key]


class Workbench:
    """The examples and networks of one server."""

    def __init__(self) -> None:
        self.examples = _Shelf[Patterns]("the workbench no longer has these examples; choose again")
        self.networks = _Shelf[Network]("the workbench no longer has this network; train it again")
        self._long_jobs = {name: Lock() for name in ("training", "ngspice run", "netlist")}
        self._ngspice: Session | None = None

    def keep(self, examples: Patterns) -> dict[str, Any]:
        shown = examples.take(list(range(min(len(examples), _SHOWN))))
        labels = shown.labels or tuple(str(k + 1) for k in range(len(shown)))
        glyphs = zip(labels, shown.values.astype(int).tolist(), strict=True)
        return {
            "id": self.examples.put(examples),
            "count": len(examples),
            "picture": examples.picture,
            "glyphs": [{"label": printable(label, 12), "pixels": row} for label, row in glyphs],
        }

    def train(self, examples: str, rule: str, settings: dict[str, str]) -> dict[str, Any]:
        with self._alone("training"):
            patterns = self.examples.get(examples)
            network = trained(rule, patterns, settings)
        assert network.training
        summary = f"{describe(network)}: {network.training.summary}."
        if any(link.bidirectional for link in network.connections):
            right = sum(each.kind == "stored" for each in outcomes(recall(network, patterns)))
            summary += f" {right} of the examples find a pair without its code."
        history = network.training.history[:2000]
        return {"id": self.networks.put(network), "summary": summary, "history": history}

    def recall(self, case: RecallRequest) -> dict[str, Any]:
        """The case in the native engine."""
        result, waves = self._native(case)
        view = recall_view(result, waves)
        seconds = Ngspice().seconds(result.chip, result.circuit.stimulus, result.circuit.steps[0])
        return view | {"wait": in_words(seconds) if seconds > 10 else None}

    def confirm(self, case: RecallRequest) -> dict[str, Any]:
        """The case in ngspice, and whether that gives what the native engine gave."""
        native = self._native(case)[0]
        engine = Ngspice(timeout=NGSPICE_SECONDS)
        chip = native.chip
        stimulus = native.circuit.stimulus
        seconds = engine.seconds(chip, stimulus, native.circuit.steps[0])
        if seconds > NGSPICE_SECONDS:
            raise InputError(
                f"ngspice would take {in_words(seconds)} for this; choose a Little memory or "
                "fewer pixels, or download the netlist and run it yourself"
            )
        if self._ngspice:
            self._ngspice.kill()  # a page that was reloaded would leave its run in the way
        with self._alone("ngspice run"), Session(NGSPICE_SECONDS) as self._ngspice:
            trace, waves = _watched(engine, partial(engine.watch, self._ngspice), chip, stimulus)
        same = engine_difference(native.circuit, trace) < ENGINES_AGREE
        result = replace(native, circuit=trace, engine=engine)
        notes = ["It was given the wires as their exact equivalent."] if trace.notes else []
        return recall_view(result, waves) | {"confirms": bool(same), "notes": notes}

    def chip(self, case: RecallRequest) -> Chip:
        network = self.networks.get(case.network)
        return program(network, hardware_at(case.sliders), case.seed, probes=[case.probe])

    def netlist(self, case: RecallRequest, wires: Literal["full", "terminal"]) -> Netlist:
        network = self.networks.get(case.network)
        hardware = hardware_at(case.sliders)
        with self._alone("netlist"):
            return netlist(network, [case.probe], hardware, seed=case.seed, wires=wires)

    def _native(self, case: RecallRequest) -> tuple[Comparison, Waveforms | None]:
        chip = self.chip(case)
        engine = Native(NATIVE_SECONDS, read_noise="solved")
        probe = as_probes(chip.network, [case.probe])
        stimulus = stimulate(chip.network, probe, case.seed)
        try:
            trace, waves = _watched(engine, engine.watch_settled, chip, stimulus)
        except SimulationError as error:
            # The library's remedy names options that the page does not have.
            cause = str(error).partition(";")[0]
            raise SimulationError(f"{cause}; move the sliders back") from None
        return Comparison(chip, probe, ideal_recall(chip.network, stimulus), trace, engine), waves

    @contextmanager
    def _alone(self, job: str) -> Iterator[None]:
        if not self._long_jobs[job].acquire(timeout=_PATIENCE):
            raise InputError(f"the last {job} has not finished yet; try again when it has")
        try:
            yield
        finally:
            self._long_jobs[job].release()


def _watched(
    engine: Engine,
    watch: Callable[[Chip, Stimulus], tuple[Trace, Waveforms]],
    chip: Chip,
    stimulus: Stimulus,
) -> tuple[Trace, Waveforms | None]:
    if not chip.network.schedule.is_loop:
        return engine.recall(chip, stimulus), None
    return watch(chip, stimulus)
