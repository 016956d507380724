"""Uneven inputs, which a chip scales digitally before they drive its rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crossbar.networks.calibration import with_training_ranges
from crossbar.networks.field import Field
from crossbar.networks.links import Connection, Digital
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.rules.synapses import UNSCALED, Substrate, Synapses
from crossbar.numeric import Floats

_UNEVEN = 10
"""The largest input over the median one's swing, from which a cell's steps are too coarse."""
_SCALED = "scaled"
"""The name of the field that drives the rows."""


def needs_scaling_step(network: Network, scaler: InputScaler, inputs: Patterns) -> bool:
    """Whether the inputs are too uneven for the rows, and the rule's own `scaler` cures that."""
    if network.schedule.is_loop:  # it can have no digital step
        return False
    return _unevenness(scaler.scale(inputs.values)) < _UNEVEN <= _unevenness(inputs.values)


def learn_with_scaling_step(
    learn: Callable[..., Network], scaler: InputScaler, inputs: Patterns, substrate: Substrate
) -> Network:
    """Run a rule so that `substrate` holds its weights for the scaled inputs, as they are."""
    return _with_scaling_step(learn(substrate=_BehindScaling(substrate)), scaler, inputs)


class _BehindScaling(Substrate):
    """Passes everything on to another substrate but the scaler, which a digital step applies."""

    def __init__(self, substrate: Substrate) -> None:
        self._substrate = substrate
        self.most_epochs = substrate.most_epochs

    def synapses(
        self, start: Floats, scaler: InputScaler = UNSCALED, self_connections: bool = True
    ) -> Synapses:
        return self._substrate.synapses(start, UNSCALED, self_connections)

    def record(self, done: int, error: float | None = None) -> None:
        self._substrate.record(done, error)


def _with_scaling_step(network: Network, scaler: InputScaler, inputs: Patterns) -> Network:
    """A network that does the same to raw probes, but whose first weights take scaled ones."""
    raw, target, *later_fields = network.fields
    first, *later_links = network.connections
    weights = scaler.weights_for_scaled_inputs(np.c_[first.weights, target.bias])
    scaled = Field(_SCALED, raw.size, threshold=scaler.centre / scaler.spread, picture=raw.picture)
    step = Digital(raw.name, _SCALED, "sum", np.arange(raw.size)[:, None], gain=1 / scaler.spread)
    target = replace(target, threshold=np.asarray(target.external) - weights[:, -1])
    network = replace(
        network,
        fields=[raw, scaled, target, *later_fields],
        connections=[Connection(_SCALED, target.name, weights[:, :-1]), *later_links],
        digital=[step],
    )
    return with_training_ranges(network, inputs)


def notes_on_inputs(network: Network, inputs: Patterns) -> list[str]:
    """What became of uneven inputs on the chip that has this network."""
    ratio = _unevenness(inputs.values)
    if ratio < _UNEVEN:
        return []
    finding = f"The largest input is {ratio:,.0f} times a typical one's swing"
    if network.digital:
        return [f"{finding}, so the chip scales its inputs digitally. It takes raw probes."]
    return [
        f"{finding}. This rule drives the rows with the inputs as they are, so a cell's step is "
        "that much coarser, whatever the device; give each input a mean of 0 and the same spread "
        "first."
    ]


def _unevenness(inputs: Floats) -> float:
    return float(np.abs(inputs).max() / np.min(InputScaler.fitted_to(inputs).spread))
