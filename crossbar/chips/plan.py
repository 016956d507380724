"""The tiles of a network: which weights each holds, its settings, and its cells' targets."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from crossbar.chips.blocks import BiasedWeights, LineRoles, WeightBlock, with_biases
from crossbar.chips.choices import Choices, choices_for
from crossbar.chips.compensation import placed, predistorted
from crossbar.chips.faults import draw_faults
from crossbar.chips.scales import channel_scales, clipped
from crossbar.chips.schemes import scheme_of
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.numeric import Bools, Floats
from crossbar.stacks import PerTile, Stackable
from crossbar.tensors import Array, is_on_cpu, sealed, to_numpy

_CELLS_IN_A_STACK = 2**19
"""On a CPU, where each step is then done within the cache."""
_CELLS_ON_A_GPU = 2**25


@dataclass(frozen=True, eq=False)
class TilePlan(Stackable):
    """What one array is meant to be.

    Attributes:
        number: its place among the chip's tiles, from 0.
        connection: the index of the network's connection that it holds a part of.
        link: that connection; or one direction of it, if that has arrays of its own.
        hardware: its own settings.
        target: (rows, columns), the conductances to program, in siemens.
        scales: (the connection's channels,), the weight that gets g_max in each.
        weight: what a difference of the whole conductance range stands for, in those scales.
        bias_rows_on: (positions, the connection's bias rows), when each of those is driven.
        measured: (rows, columns), the siemens that `cell.measured` gives it, if that is set.
        share: (rows, columns), the shares behind its targets, until `cell.measured` is checked.
    """

    number: PerTile
    connection: int
    link: Connection
    hardware: Hardware
    target: Array
    scales: Floats
    weight: PerTile
    rows: LineRoles
    columns: LineRoles
    bias_rows_on: Bools
    measured: Floats | None = None
    share: Floats | None = None

    per_tile = ("number", "target", "weight", "rows", "columns", "measured", "share")

    def response(self, backward: bool) -> Array:
        """(tiles, driven lines, sensed lines): the amperes that its targets give for a volt."""
        g = self.target.mT if backward else self.target
        readout = self.hardware.circuit.readout
        return g * readout.line_shares(g) if readout.r_load else g

    @property
    def kind(self) -> Hashable:
        """What one tile must have in common with the others of a stack."""
        channels, inputs = self.link.weights.shape
        bias_lines = (self.rows.neuron >= inputs).sum(), (self.columns.neuron >= channels).sum()
        return self.link, self.target.shape, bias_lines


class Drafts(NamedTuple):
    """The mapping of each connection, and the stacks of each in turn."""

    choices: tuple[Choices, ...]
    stacks: list[TilePlan]


def draft_tiles(network: Network, by_connection: Sequence[Hardware], seed: int) -> Drafts:
    """Map each connection on its own hardware.

    Args:
        seed: that of the die, whose stuck cells `compensation.placement` works around.
    """
    on_rows = choices_for(network, by_connection)
    if all(choices.digital for choices in on_rows):
        raise InputError("mapping.digital leaves no layer on a crossbar")
    chosen = list(on_rows)
    limits_rows = any(choices.tile_rows for choices in on_rows)
    has_bias_rows = any(choices.bias == "rows" for choices in on_rows)
    if limits_rows and has_bias_rows and by_connection[0].circuit.readout.bias_resistors:
        for mapped in _weights_on_arrays(network, on_rows, by_connection[0]):
            scheme = scheme_of(by_connection[mapped.connection])
            if _bias_needs_an_array(mapped, scheme.inputs_on(on_rows[mapped.connection].tile_rows)):
                chosen[mapped.connection] = replace(on_rows[mapped.connection], bias="resistors")
    return Drafts(tuple(chosen), drafts_for(network, chosen, by_connection, seed))


def drafts_for(
    network: Network,
    choices: Sequence[Choices],
    by_connection: Sequence[Hardware],
    seed: int,
    cells: int | None = None,
) -> list[TilePlan]:
    """The stacks of every connection, mapped with these choices.

    Args:
        cells: about the most that one stack may have; by default, what suits the weights' device.
    """
    stacks: list[TilePlan] = []
    mapped = list(_weights_on_arrays(network, choices, by_connection[0]))
    for index, link, weights in mapped:
        hardware = by_connection[index]
        if hardware.circuit.readout.shares_amplifiers:
            terms = channel_scales(_largest_terms(network, mapped, link.target), choices[index])
            scales = terms / network[link.source].full_scale
        else:
            scales = channel_scales(weights.largest, choices[index])
        scheme = scheme_of(hardware)
        first = sum(len(stack.number) for stack in stacks)
        most_cells = cells or (_CELLS_IN_A_STACK if is_on_cpu(link.weights) else _CELLS_ON_A_GPU)
        tile = (choices[index].tile_rows, choices[index].tile_columns)
        for block in scheme.blocks(weights, scales, tile, first, most_cells):
            block = _compensated(block, hardware, seed)
            plan = TilePlan(
                number=block.number,
                connection=index,
                link=link,
                hardware=hardware,
                target=sealed(scheme.targets(block.share)),
                scales=scales,
                weight=block.weight,
                rows=block.rows,
                columns=block.columns,
                bias_rows_on=weights.bias_rows_on,
                share=block.share if hardware.cell.measured else None,
            )
            stacks.append(plan)
    return stacks


def _compensated(block: WeightBlock, hardware: Hardware, seed: int) -> WeightBlock:
    """A stack with any placement, which goes tile by tile in NumPy, and any pre-distortion."""
    if hardware.compensation.placement:
        block = WeightBlock.stack_of(
            [
                placed(tile, draw_faults(tile.share, hardware.cell, seed, tile.number), hardware)
                for tile in block.tiles
            ]
        )
    if hardware.compensation.wires:
        share, usable_range = predistorted(block.share, hardware)
        block = replace(block, share=share, weight=block.weight / to_numpy(usable_range))
    return block


class _LinkWeights(NamedTuple):
    """What one set of tiles holds."""

    connection: int
    link: Connection
    weights: BiasedWeights


def _weights_on_arrays(
    network: Network, choices: Sequence[Choices], hardware: Hardware
) -> Iterator[_LinkWeights]:
    """The weights of each connection on arrays, or of each direction of it."""
    unbiased = {field.name for field in network.fields}
    for index, whole in enumerate(network.connections):
        if choices[index].digital:
            continue
        for link in directions_of(whole, hardware):
            # A field's bias goes with the first connection on arrays that feeds it.
            fed = {link.target, link.source} if link.bidirectional else {link.target}
            biased = fed & unbiased if choices[index].bias == "rows" else set()
            weights = clipped(link.weights, choices[index])
            kept = link if weights is link.weights else replace(link, weights=weights)
            yield _LinkWeights(index, link, with_biases(network, kept, biased))
            unbiased -= fed


def directions_of(link: Connection, hardware: Hardware) -> list[Connection]:
    """The connection itself; or one for each direction, if it is two-way and arrays are not."""
    if hardware.circuit.readout.two_way or not link.bidirectional:
        return [link]
    return [
        replace(link, bidirectional=False),
        Connection(link.target, link.source, link.weights.T),
    ]


def _bias_needs_an_array(mapped: _LinkWeights, height: int) -> bool:
    """Whether bias rows would start tiles of their own, where resistors can do the same."""
    # A resistor gives the same at every position, and in one direction.
    if not height or mapped.link.bidirectional or not mapped.weights.bias_rows_on.all():
        return False
    inputs = mapped.link.weights.shape[1] // mapped.link.groups
    return ceil((inputs + mapped.weights.bias_rows_on.shape[1]) / height) > ceil(inputs / height)


def _largest_terms(network: Network, mapped: Sequence[_LinkWeights], field: str) -> Floats:
    """(channels,): the most that one cell adds to each net input of the field.

    Arrays that share the field's amplifiers must share its scales too.
    """
    terms = [
        each.weights.largest * network[each.link.source].full_scale
        for each in mapped
        if each.link.target == field
    ]
    return np.max(terms, axis=0)
