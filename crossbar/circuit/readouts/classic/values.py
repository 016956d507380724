"""The values of a classic layer's inverters and amplifiers.

The layout has already put each weight on a true or an inverted row. Here, a neuron gets an inverter
if any of its rows is an inverted one. All the amplifiers of a field have one gain, chosen so that
the worst input takes the worst of them to `amplifier.swing` of its rail.
"""

from dataclasses import replace

import numpy as np

from crossbar.arrays.model import Side
from crossbar.circuit.readouts.classic.layer import (
    NO_INVERTER,
    ClassicLayer,
    ClassicPath,
    Inverters,
)
from crossbar.circuit.readouts.plan import LayerPlan, PathPlan
from crossbar.circuit.readouts.tias import TransimpedanceAmplifiers
from crossbar.errors import InputError
from crossbar.numeric import Bools, Floats, random_stream
from crossbar.tensors import to_numpy

R_INVERTER = 10e3
"""Both resistors of an inverter, in ohms."""


def designed_layer(plan: LayerPlan) -> ClassicLayer:
    """The layer with a value for every part."""
    inverters = {source: _inverters(plan, source) for source in plan.sources}
    # A current I is a net input of −I / amperes_per_net, and an amplifier gives −I · r_feedback.
    stock = plan.paths[0].stock
    amperes_per_net = _amperes_per_net(plan)
    largest = float(amperes_per_net.max())
    # The scale follows the stock value, whose rounding would put the same error on every weight.
    volts_per_net = stock.at_most(plan.volts_per_net / largest) * largest
    nominal = stock.nearest(volts_per_net / amperes_per_net)
    r_feedback = stock.fitted(nominal, "feedback", plan.field)
    amplifiers = TransimpedanceAmplifiers(plan.hardware.amplifier_in_use, r_feedback, plan.offsets)
    paths = [_path(path, inverters[path.reading.source], amplifiers) for path in plan.paths]
    return ClassicLayer(plan.sources, tuple(paths), volts_per_net)


def _amperes_per_net(plan: LayerPlan) -> Floats:
    """(channels,): the current that stands for a net input of 1 on each line."""
    channels = len(plan.offsets)
    planned = np.zeros(channels)
    g_now = np.zeros(channels)
    g_written = np.zeros(channels)
    for path in plan.paths:
        reading = path.reading
        own = -1 / reading.net_per_ampere
        others = planned[reading.channel]
        if not np.allclose(own, np.where(others, others, own), rtol=1e-9, atol=0):
            raise InputError(
                f"the arrays that feed field {reading.field!r} share its amplifiers in the classic "
                "circuit, so compensation.wires, or a cell.g_max of their own, cannot scale them "
                "differently"
            )
        planned[reading.channel] = own
        by_tile = to_numpy(path.array.g.sum(axis=(1, 2)))[:, None]
        np.add.at(g_now, reading.channel, by_tile)
        np.add.at(g_written, reading.channel, by_tile * path.drift_correction[:, None])
    # This is 1 unless `compensation.drift` has the gains trimmed before use.
    remaining = np.divide(g_now, g_written, out=np.ones(channels), where=g_written > 0)
    return planned * remaining


def _inverted_rows(path: PathPlan) -> Bools:
    """(tiles, rows): whether each needs an inverter: it has cells, and takes a negated state."""
    drivers = path.reading.drivers
    carries_a_state = (path.reading.inputs.wiring[:, drivers.inputs] >= 0).any(axis=0)
    return path.array.used_lines[Side.ROWS] & carries_a_state & (drivers.polarity < 0)


def _inverters(plan: LayerPlan, source: str) -> Inverters:
    """The inverters of one source. Their draws are its own, whichever layer asks."""
    needed = [
        path.reading.drivers.inputs[_inverted_rows(path)]
        for path in plan.paths
        if path.reading.source == source
    ]
    inputs = np.unique(np.concatenate(needed))
    place = [source, plan.field] if plan.sources[source].is_patched else [source]
    count = inputs.max(initial=0) + 1
    ohms = plan.stock.fitted(np.full((count, 2), R_INVERTER), "inverter", *place)
    draws = random_stream(plan.seed, "inverter offset", *place).standard_normal(count)
    opamp = plan.hardware.amplifier_in_use
    v_read = plan.hardware.array.v_read
    if inputs.size and plan.hardware.opamp.model and v_read > opamp.rail:
        raise InputError(
            f"the inverters must give array.v_read = {v_read:g} V, and opamp.model swings only to "
            f"±{opamp.rail:.3g} V on {plan.hardware.supply}; lower array.v_read"
        )
    return Inverters(
        opamp=opamp.model_copy(update={"r_out": 0.0, "saturates": opamp.clamps}),
        inputs=inputs,
        r_input=ohms[inputs, 0],
        r_feedback=ohms[inputs, 1],
        offset=opamp.systematic_offset + opamp.offset_sigma * draws[inputs],
    )


def _path(
    path: PathPlan, inverters: Inverters, amplifiers: TransimpedanceAmplifiers
) -> ClassicPath:
    reading = path.reading
    rows, columns = path.array.used_lines
    places = np.searchsorted(inverters.inputs, reading.drivers.inputs)
    return ClassicPath(
        source=reading.source,
        field=reading.field,
        drivers=reading.drivers,
        # Every column leads to an amplifier, with cells on it or without.
        array=replace(path.array, used_lines=(rows, np.ones_like(columns))),
        sensed=Side.COLUMNS,
        sensors=amplifiers,
        r_sense=path.hardware.array.r_sense,
        leads_to=reading.channel,
        inverters=inverters,
        inverter=np.where(_inverted_rows(path), places, NO_INVERTER),
    )
