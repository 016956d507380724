"""What the page's buttons do, apart from HTTP.

The page keeps the user's work, and sends all that a request needs. The server only remembers the
networks that it has trained lately, so a page can go on after a restart.
"""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from threading import BoundedSemaphore, Lock
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from crossbar.chips.chip import Chip
from crossbar.chips.life import program
from crossbar.engines.base import Waveforms
from crossbar.engines.native.engine import Native
from crossbar.engines.ngspice.effort import in_words
from crossbar.engines.ngspice.engine import Ngspice
from crossbar.errors import InputError, SimulationError, unknown
from crossbar.hardware.compatibility import notes_on_pulses
from crossbar.hardware.presets import preset
from crossbar.hardware.spec import Hardware
from crossbar.lab import controls, views
from crossbar.lab.examples import Bits, as_pixels
from crossbar.lab.jobs import Job
from crossbar.lab.methods import Lesson, call_for, method_of, trained
from crossbar.networks.network import Network
from crossbar.networks.probes import as_probes
from crossbar.networks.recall import ideal_recall
from crossbar.networks.stimulus import stimulate
from crossbar.studies.board import board
from crossbar.studies.board_results import BoardStudy
from crossbar.studies.comparison import ENGINES_AGREE, Comparison, engine_difference
from crossbar.studies.netlist import Netlist, netlist
from crossbar.training.training import train_on_chip
from crossbar.training.updates import Method

NATIVE_SECONDS = 10.0
NGSPICE_SECONDS = 300.0
MAX_JOBS = 4
"""Trainings, ngspice runs, netlists and boards at one time, of all pages together."""
ON_CHIP_PRESENTATIONS = 5000
"""Epochs times examples, as each takes a chip some milliseconds."""
BOARDS = 20
"""With random errors, for the yield in a board's report."""
_PATIENCE = 2.0
"""Seconds to wait for a place among the jobs, as one that was cancelled may still be ending."""
_KEPT = 32

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class RecallCase(BaseModel):
    """A network, a probe, the hardware, and the number of the chip, which is its seed."""

    lesson: Lesson
    probe: Bits
    sliders: dict[str, int] = {}
    style: Literal["transimpedance", "classic"] = "transimpedance"
    seed: Seed = 0

    @property
    def probes(self) -> list[list[int]]:
        return [as_pixels(self.probe)]

    @property
    def hardware(self) -> Hardware:
        return controls.hardware_at(self.sliders, self.style)

    @property
    def label(self) -> str | None:
        """That of the probe, if it is one of the examples and has only one."""
        examples = self.lesson.examples
        pairs = zip(examples.rows, examples.labels, strict=False)
        labels = {label for row, label in pairs if row == self.probe}
        return labels.pop() if len(labels) == 1 else None

    @property
    def in_words(self) -> str:
        circuit = "classic circuit" if self.style == "classic" else "TIA circuit"
        return f"Chip {self.seed}: {circuit}, {controls.stops_in_words(self.sliders)}"


class Workbench:
    """The work of one server."""

    def __init__(self) -> None:
        self._networks = OrderedDict[str, Network]()
        self._networks_lock = Lock()
        self._places = BoundedSemaphore(MAX_JOBS)

    def network(self, lesson: Lesson, job: Job) -> Network:
        """The lesson's network, which is trained unless it has been lately."""
        key = _key_of(lesson)
        with self._networks_lock:
            if key in self._networks:
                self._networks.move_to_end(key)
                return self._networks[key]
        with self._place(job):
            network = trained(lesson, job)
        with self._networks_lock:
            self._networks[key] = network
            if len(self._networks) > _KEPT:
                self._networks.popitem(last=False)
        return network

    def train(self, lesson: Lesson, job: Job) -> dict[str, Any]:
        return views.training_view(lesson, self.network(lesson, job)) | {"id": _key_of(lesson)}

    def chip(self, case: RecallCase, job: Job) -> Chip:
        hardware = case.hardware  # a bad slider is refused before any training
        network = self.network(case.lesson, job)
        return program(network, hardware, case.seed, probes=case.probes, timeout=NATIVE_SECONDS)

    def recall(self, case: RecallCase, job: Job) -> dict[str, Any]:
        """The case in the native engine."""
        result, waves = self._native(case, job)
        return views.recall_view(result, waves, case.in_words, case.label)

    def confirm(self, case: RecallCase, job: Job) -> dict[str, Any]:
        """The case in ngspice, and whether that gives what the native engine gave."""
        native, _ = self._native(case, job)
        engine = Ngspice(timeout=NGSPICE_SECONDS)
        chip = native.chip
        stimulus = native.circuit.stimulus
        seconds = engine.seconds(chip, stimulus, native.circuit.steps[0])
        if seconds > NGSPICE_SECONDS:
            raise InputError(
                f"ngspice would take {in_words(seconds)} for this; choose a Little memory or "
                "fewer pixels, or download the netlist and run it yourself"
            )
        waves = None
        with self._place(job), job.ngspice(NGSPICE_SECONDS) as session:
            if chip.network.schedule.is_loop:
                trace, waves = engine.watch(session, chip, stimulus)
            else:
                trace = engine.recall_in(session, chip, stimulus)
        same = engine_difference(native.circuit, trace) < ENGINES_AGREE
        finding = (
            "confirms the native engine's result" if same else "differs from the native engine"
        )
        wires = " It was given the wires as their exact equivalent." if trace.notes else ""
        result = replace(native, circuit=trace, engine=engine)
        view = views.recall_view(result, waves, case.in_words, case.label)
        return view | {"confirmation": f"ngspice {finding}.{wires}"}

    def netlist(self, case: RecallCase, wires: Literal["full", "terminal"], job: Job) -> Netlist:
        chip = self.chip(case, job)
        with self._place(job):
            return netlist(chip, case.probes, wires=wires)

    def board(self, case: RecallCase, job: Job) -> BoardStudy:
        """The network as a board of stock parts, which have nothing to do with the sliders."""
        network = self.network(case.lesson, job)
        with self._place(job):
            return board(network, boards=BOARDS, timeout=NGSPICE_SECONDS, progress=job.check)

    def learn(self, case: RecallCase, cells: str, update: Method, job: Job) -> dict[str, Any]:
        """The lesson once more, learnt by pulses to cells of that preset."""
        if cells not in controls.PULSED_CELLS:
            raise unknown("kind of cell", cells, controls.PULSED_CELLS)
        method = method_of(case.lesson)
        if not method.learns_on_chip:
            raise InputError(f"the method “{method.title}” cannot learn on a chip")
        stops = _around_the_cells(case.sliders)
        hardware = preset(cells).set(controls.settings_at(stops))
        rule, tables, settings = call_for(case.lesson)
        notes = _fit_for_a_chip(settings, len(case.lesson.examples.rows))
        with self._place(job):
            result = train_on_chip(
                rule,
                *tables,
                hardware=hardware,
                update=update,
                seed=case.seed,
                progress=job.check,
                **settings,
            )
        notes += result.findings
        if notes_on_pulses(result.chip.tile_hardware):  # The presets have no I-V sweep to exceed.
            notes.append("Each pulse reached its own cell in full.")
        return views.learning_view(result, notes)

    def _native(self, case: RecallCase, job: Job) -> tuple[Comparison, Waveforms | None]:
        chip = self.chip(case, job)
        engine = Native(NATIVE_SECONDS, read_noise="solved")
        probe = as_probes(chip.network, case.probes)
        stimulus = stimulate(chip.network, probe, case.seed)
        waves = None
        try:
            if chip.network.schedule.is_loop:
                trace, waves = engine.watch_settled(chip, stimulus)
            else:
                trace = engine.recall(chip, stimulus)
        except SimulationError as error:
            cause = str(error).partition(";")[0]
            raise SimulationError(f"{cause}; move the sliders back") from None
        ideal = ideal_recall(chip.network, stimulus, NATIVE_SECONDS)
        return Comparison(chip, probe, ideal, trace, engine), waves

    @contextmanager
    def _place(self, job: Job) -> Iterator[None]:
        if not self._places.acquire(timeout=_PATIENCE):
            raise InputError(f"{MAX_JOBS} long jobs are running already; cancel one, or wait")
        try:
            job.check()
            yield
        finally:
            self._places.release()


def _key_of(lesson: Lesson) -> str:
    return sha256(lesson.model_dump_json().encode()).hexdigest()


def _around_the_cells(stops: Mapping[str, int]) -> dict[str, int]:
    return {name: stop for name, stop in stops.items() if name in controls.AROUND_THE_CELLS}


def _fit_for_a_chip(settings: dict[str, Any], example_count: int) -> list[str]:
    """Change a rule's settings to what a chip can do, and say what has changed."""
    notes = []
    settings.pop("seed", None)  # the chip's number takes its place
    if settings.get("storage", "hebb") != "hebb":
        settings["storage"] = "hebb"
        notes.append(
            "A chip can store only by Hebb's rule, so both curves are that rule's, which fails on "
            "pictures as alike as letters. A perceptron shows more learning."
        )
    most_epochs = ON_CHIP_PRESENTATIONS // example_count
    if settings.get("epochs", 0) > most_epochs:
        settings["epochs"] = most_epochs
        notes.append(f"With so many examples, both runs here end by epoch {most_epochs}.")
    return notes
