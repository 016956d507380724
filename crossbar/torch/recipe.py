"""All that decides a layer's chip, apart from its weights, and how a `state_dict` keeps that."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.choices import REMEDIES_OFF
from crossbar.chips.draws import CounterSeed
from crossbar.chips.life import age, fabricate, write_cells
from crossbar.chips.mapping import map_network
from crossbar.chips.pulses.array import WritingCost
from crossbar.devices.base import Device
from crossbar.devices.fingerprint import fingerprint
from crossbar.errors import InputError
from crossbar.hardware.files import FORMER_DEFAULTS
from crossbar.hardware.quantity import Table
from crossbar.hardware.spec import Hardware
from crossbar.hardware.styles import CircuitStyle
from crossbar.io.spice.subcircuit import Subcircuit
from crossbar.networks.distributions import NUMBERS_IN_TABLES
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.networks.statistics import MOST_FACTORS, USUAL_TAIL, Statistics
from crossbar.numeric import Floats, Ints, frozen, random_stream
from crossbar.tensors import Array, namespace, on_host
from crossbar.torch.format_2 import as_it_was, pulsed_chip
from crossbar.training.design import Reach, learning_chip, trained_chip
from crossbar.training.hardware import hardware_for_learning

INPUTS = "x"
OUTPUTS = "y"
"""The fields of a layer's network."""
VERSION = 3
"""Of the format in a `state_dict`. Version 1 has no learnt cells. Up to version 2, all ranges are
fixed, and a table, a device or a part's model is known by its name alone."""
_WRITES = "compensation.writes"
_BYTES_A_NUMBER = 26
"""The longest float in JSON, with its comma and a bracket."""
_BYTES_OF_FIELDS = 4096
"""Room for the names and the single values of a saved layer."""
_SAME_WEIGHT = 1e-2
"""Of a weight. Half precision rounds by less."""


@dataclass(frozen=True)
class LayerRanges:
    """The signals that a layer's chip is made for.

    Attributes:
        origin: the user's samples, or else the inputs that the model was run on.
        peak, signed: the largest magnitude of an input, and whether any was negative.
        net_share: the largest magnitude of an output without the bias, over the weights' `reach`.
            So the amplifiers' gains follow the weights as those change.
        is_fixed: calibration set them for the model as it now is. Others follow the inputs.
        extents: (5, 2), the lowest and the highest of an input, of the total of one read's inputs,
            of an output without the bias, and of those two over the read's largest input. Each
            pair includes zero.
        sketch: a few sums of the weights for which they were fixed.
    """

    origin: Literal["calibration", "probes"]
    peak: float
    signed: bool
    net_share: float
    statistics: Statistics | None
    is_fixed: bool = True
    extents: Floats | None = None
    sketch: Floats | None = None

    def reach(self, weight: Array) -> float:
        """About the largest output that weights (outputs, inputs) give for such inputs."""
        if self.statistics is None:
            return float(abs(weight).sum(axis=1).max()) * self.peak
        mean, deviation = self.statistics.of_sums(weight.T)
        return float((np.abs(mean) + USUAL_TAIL * deviation).max())


class _TensorConnection(Connection):
    """A connection whose weights stay a tensor."""

    @staticmethod
    def _checked(values: Array, what: str) -> Array:
        # A sum is the quickest look at them all.
        return values if values.sum().isfinite() else frozen(on_host(values), what)


def bare_layer(weight: Floats) -> Network:
    """Weights (outputs, inputs) with no bias, for inputs within ±1."""
    outputs, inputs = weight.shape
    fields = [Field(INPUTS, inputs, peak=1.0, signed=True), Field(OUTPUTS, outputs)]
    return Network(fields, [Connection(INPUTS, OUTPUTS, weight)], accelerator=True)


@dataclass(frozen=True, eq=False)
class LearntCells:
    """What pulses have made of a layer's chip.

    Attributes:
        weight_range: the weight that half the conductance range stands for.
        g, pulses: for each tile, (rows, columns), its siemens and its cells' pulses.
    """

    weight_range: float
    g: tuple[Floats, ...]
    pulses: tuple[Ints, ...]
    writing: WritingCost

    @classmethod
    def from_json(cls, weight_range: float, g: Any, pulses: Any, writing: Any) -> "LearntCells":
        return cls(
            weight_range,
            tuple(map(np.array, g)),
            tuple(map(np.array, pulses)),
            WritingCost(**writing),
        )

    def chip(self, network: Network, hardware: Hardware, seed: int) -> Chip | None:
        """The chip of a layer's network; None if that no longer has these cells' weights."""
        reach = Reach(self.weight_range)
        design = learning_chip(network, hardware_for_learning(hardware), seed, {0: reach})
        weight = network.connections[0].weights
        tiles = []
        for tile, plan, g, pulses in zip(
            design.tiles, design.layout.tiles, self.g, self.pulses, strict=True
        ):
            cell = tile.hardware.cell
            held = (g[:, ::2] - g[:, 1::2]) * plan.scales[0] / (cell.g_max - cell.g_min)
            given = weight[np.ix_(plan.columns.neuron[::2], plan.rows.neuron)].T
            if not np.allclose(held, given, _SAME_WEIGHT, 1e-6 * self.weight_range):
                return None
            tiles.append(replace(tile, written=g, pulses=pulses))
        return trained_chip(design, network, tiles, self.writing)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to make the chip of one layer.

    Attributes:
        name: the layer's.
        hardware, seed: the whole model's.
        saved_name: the name that picks its share of the draws, if it was saved under another.
        writes: how often the chip was programmed before.
        age: the seconds for which it has been aged, beyond `cell.time`.
        learnt: its cells, if it has learnt on the chip. They hold until the weights are changed.
        blind_by_default: up to format 2, pulsed cells were written once, and such chips stay.
        is_format_2: it was saved in format 2 or before. Such a chip draws from NumPy's streams, has
            cells between the groups of a convolution, and is made as in `format_2.py`.
    """

    name: str
    hardware: Hardware
    seed: int
    ranges: LayerRanges | None = None
    writes: int = 0
    age: float = 0.0
    saved_name: str | None = None
    learnt: LearntCells | None = None
    blind_by_default: bool = False
    is_format_2: bool = False

    @property
    def present_hardware(self) -> Hardware:
        """The whole model's, with its present age as `cell.time`."""
        return self.hardware.set({"cell.time": self.hardware.cell.time + self.age})

    @cached_property
    def own_hardware(self) -> Hardware:
        return self.hardware.for_layer(self.name)

    @property
    def is_digital(self) -> bool:
        return self.own_hardware.mapping.digital

    @cached_property
    def has_read_noise(self) -> bool:
        own = self.own_hardware
        return own.cell.adjusted_device.defines("read_noise") or bool(
            own.adc.bits and own.adc.noise
        )

    @cached_property
    def needs_ranges(self) -> bool:
        """Whether the size of its signals matters. On linear parts with no offsets it does not."""
        own = self.own_hardware
        opamp = own.amplifier_in_use
        is_linear = own.cell_stack.is_linear and not (own.dac.bits or own.adc.bits or opamp.clamps)
        wants_them = opamp.offset_sigma or own.mapping.gains == "calibrated"
        return not self.is_digital and bool(wants_them or not is_linear)

    @cached_property
    def _needs_numpy(self) -> bool:
        """Whether making or reading its cells takes a step that only runs on NumPy's arrays."""
        own = self.own_hardware
        by_tile = own.programs_by_pulses or own.compensation.placement
        user_defined = own.cell.readings or own.cell.measured or isinstance(own.cell.device, Device)
        return bool(by_tile or user_defined or not own.cell_stack.is_linear)

    def chip(
        self, weight: Array, bias: Floats | float, draw: int | None = None, groups: int = 1
    ) -> Chip:
        """The chip for weights (outputs, inputs). Its cells stay with those if they can.

        Args:
            draw: the number of another chip of the same design, for training on fresh errors.
            groups: as in a `Connection`.
        """
        ranges = self.ranges
        if ranges is None and self.needs_ranges:
            raise InputError(
                "it has no ranges yet; run or calibrate the model on inputs that reach it"
            )
        outputs, inputs = weight.shape
        source = Field(INPUTS, inputs)
        is_learnt = self.learnt and draw is None
        statistics = None
        net_peak = None
        if ranges:
            source = replace(source, peak=ranges.peak or 1.0, signed=ranges.signed)
            statistics = ranges.statistics
            net_peak = ranges.net_share * ranges.reach(weight)
        if is_learnt or self._needs_numpy:
            weight = on_host(weight)
        kind = Connection if namespace(weight) is np else _TensorConnection
        link = kind(
            INPUTS,
            OUTPUTS,
            weight,
            statistics=statistics,
            peak=net_peak,
            groups=1 if self.is_format_2 else groups,
        )
        network = Network(
            [source, Field(OUTPUTS, outputs, external=bias)], [link], accelerator=True
        )
        seed = self.chip_seed(draw)
        chip = None
        if self.learnt and is_learnt:
            chip = self.learnt.chip(network, self.own_hardware, seed)
        hardware = as_it_was(self.own_hardware) if self.is_format_2 else self.own_hardware
        if chip is None and self.is_format_2 and hardware.programs_by_pulses:
            chip = pulsed_chip(network, hardware, seed, self.writes)
        if chip is None:
            blank = fabricate(map_network(network, hardware, seed))
            chip = write_cells(replace(blank, writes=self.writes))
        return age(chip, self.own_hardware.cell.time + self.age)

    def cells_holding(self, weight: Floats) -> LearntCells | None:
        """Its learnt cells, unless the weights, (outputs, inputs), have been changed since."""
        if self.learnt and self.learnt.chip(
            bare_layer(weight), self.own_hardware, self.chip_seed()
        ):
            return self.learnt
        return None

    def chip_seed(self, draw: int | None = None) -> int:
        """The seed of this layer's chip, or of another `draw` of it."""
        rng = random_stream(self.seed, "layer", self.saved_name or self.name, draw)
        seed = int(rng.integers(2**63))
        return seed if self.is_format_2 else CounterSeed(seed)

    def saved(self, counters: dict[str, int], shape: tuple[int, int]) -> bytes:
        """As JSON, with the layer's `counters`.

        Tools that average or shard a `state_dict` need entries of a constant size, so it is padded
        to a length that only the hardware, the weights' `shape` and any learnt cells decide.
        """
        state = {
            "version": VERSION,
            "hardware": self._settings,
            "contents": self._contents,
            "seed": self.seed,
            "saved_name": self.saved_name or self.name,
            "ranges": self.ranges and asdict(self.ranges),
            "writes": self.writes,
            "age": self.age,
            "learnt": self.learnt and asdict(self.learnt),
            "blind_by_default": self.blind_by_default,
            "is_format_2": self.is_format_2,
            "counters": counters,
        }
        outputs, inputs = shape
        of_ranges = 2 * ((2 + MOST_FACTORS) * inputs + NUMBERS_IN_TABLES) + 5 * outputs
        of_cells = _as_json(state["learnt"]).count(b",")
        room = _BYTES_OF_FIELDS + _BYTES_A_NUMBER * (of_ranges + of_cells)
        return _as_json(state).ljust(room)

    def loaded(self, data: bytes) -> tuple["Recipe", dict[str, int]]:
        """The recipe and the counters that were `saved`, which must be of the same hardware."""
        try:
            state = json.loads(data)
            if state["version"] > VERSION:
                raise InputError("a later release saved it; upgrade crossbar-sim")
            recipe = self
            own = self.own_hardware
            is_older = state["version"] < 3
            saved = {_WRITES: 1} | state["hardware"]
            was_blind = saved[_WRITES] == 1 and (is_older or state.get("blind_by_default"))
            if was_blind and own.most_writes > 1 and not own.compensation.writes:
                blind = self.hardware.set({_WRITES: 1})
                recipe = replace(self, hardware=blind, blind_by_default=True)
            if is_older or state["is_format_2"]:
                # What was the default then has not been saved, though it may be asked for now.
                former = {**REMEDIES_OFF, **FORMER_DEFAULTS}.items()
                saved = dict(item for item in former if item in self._settings.items()) | saved
            recipe._require_settings(saved, state.get("contents", {}))
            ranges = state["ranges"] and _ranges(**state["ranges"])
            kept = {key: state[key] for key in ("seed", "saved_name", "writes", "age")}
            kept["is_format_2"] = is_older or state["is_format_2"]
            learnt = LearntCells.from_json(**state["learnt"]) if state.get("learnt") else None
            return replace(recipe, ranges=ranges, learnt=learnt, **kept), state["counters"]
        except InputError:
            raise
        except (ValueError, LookupError, TypeError):
            raise InputError(
                "its saved state is damaged, as when state_dicts are averaged; leave out the "
                "entries that end in _extra_state, and load the rest with strict=False"
            ) from None

    @property
    def _settings(self) -> dict[str, Any]:
        """Those that are not ideal. A file is known by its name alone, as it may have moved."""
        own = self.own_hardware
        as_text = own.to_dict()
        settings = {
            key: Path(as_text[key]).name if isinstance(value, Table | Subcircuit) else as_text[key]
            for key, value in own.changes().items()
            # The process decides only the cost, so a state suits any.
            if key != _WRITES and not key.startswith("technology.")
        }
        return settings | ({_WRITES: own.most_writes} if own.most_writes > 1 else {})

    @property
    def _contents(self) -> dict[str, str]:
        """By setting, a digest of what each table or part's model holds, or each device does."""
        own = self.own_hardware
        digests = {}
        for key, value in own.changes().items():
            if isinstance(value, Subcircuit):
                digests[key] = value.digest
            elif isinstance(value, Table):
                digests[key] = sha256(_as_json(value.values)).hexdigest()
            elif isinstance(value, CircuitStyle):
                digests[key] = sha256(repr(value).encode()).hexdigest()
            elif isinstance(value, Device):
                g_ends = [own.cell.g_min, own.cell.g_max]
                samples = fingerprint(value, g_ends, [own.array.v_read], [own.cell.time])
                digests[key] = sha256(_as_json(samples)).hexdigest()
        return digests

    def _require_settings(self, saved: dict[str, Any], saved_contents: dict[str, str]) -> None:
        own = {_WRITES: 1} | self._settings
        contents = self._contents
        for key in sorted(saved.keys() | own.keys()):
            is_same = saved.get(key) == own.get(key)
            has = own.get(key, "the default")
            if key in saved_contents and key in contents:
                has = f"{has} with other contents" if is_same else has
                is_same = saved_contents[key] == contents[key]
            if not is_same:
                raise InputError(
                    f"it was saved with {key} = {saved.get(key, 'its default')}, and this model "
                    f"has {has}; convert with the hardware that it had, load it, and give any "
                    "other hardware to reprogram"
                )


def _as_json(value: Any) -> bytes:
    text = json.dumps(value, separators=(",", ":"), default=lambda each: np.asarray(each).tolist())
    return text.encode()


def _ranges(statistics: dict[str, Any] | None, **others: Any) -> LayerRanges:
    return LayerRanges(statistics=_statistics(statistics), **_with_arrays(others))


def _statistics(saved: dict[str, Any] | None) -> Statistics | None:
    if saved is None:
        return None
    return Statistics(**_with_arrays(saved | {"scaled": _statistics(saved.get("scaled"))}))


def _with_arrays(saved: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(each) if isinstance(each, list) else each for key, each in saved.items()}
