"""What the sheet says in words: how to power the board, and how to load a probe."""

from collections.abc import Iterator
from textwrap import wrap

from crossbar.boards.board import CLEAR, LOAD, Board, engineer_value
from crossbar.boards.conditions import SIGNAL_GROUND
from crossbar.boards.kicad.drawing import LINE_PITCH, Drawing
from crossbar.boards.kicad.geometry import Point
from crossbar.boards.kicad.items import Text

_LETTERS_A_LINE = 84


def draw_notes(board: Board) -> Drawing:
    drawing = Drawing(board)
    y = 0.0
    for paragraph in (_supplies(board), *_use(board), _names(board)):
        for line in wrap(paragraph, _LETTERS_A_LINE):
            drawing.items.append(Text(Point(0, y), line))
            y += LINE_PITCH
        y += LINE_PITCH / 2
    return drawing


def _supplies(board: Board) -> str:
    conditions = board.conditions
    supply = conditions.hardware.supply
    listed = ", ".join(
        f"{net} = {volts + supply.signal_ground:g} V"
        for net, volts in conditions.supply_volts.items()
        if net in board.ports
    )
    if supply.is_single:
        return (
            f"Supplies: {listed}. {SIGNAL_GROUND} is an output at {supply.signal_ground:g} V, from "
            "which all signals are measured. Do not tie it to the supply's ground."
        )
    return f"Supplies: {listed}, {SIGNAL_GROUND} = 0 V."


def _use(board: Board) -> Iterator[str]:
    probed = next(neuron for neuron in board.neurons if neuron.probe)
    if probed.kind == "input":
        zero = f", less {probed.middle:g}," if probed.middle else ""
        yield (
            f"Hold each pin of the Probe header at its input{zero} times "
            f"{probed.volts_per_state:.4g} V."
        )
    if CLEAR in board.ports or LOAD in board.ports:
        high, low = board.conditions.logic_nets
        yield f"Logic inputs are high at {high} and low at {low}. Drive and debounce them all."
    if CLEAR in board.ports:
        setting = ", and then the PROBE pin of each neuron that is to be on"
        yield (
            f"To load a probe, pulse {CLEAR} high{setting if probed.kind == 'latched' else ''}. "
            f"Neurons update as their CLOCK pin rises. {board.clocking} Leave "
            f"{engineer_value(board.time_unit)}s from one clock to the next."
        )
    if LOAD in board.ports:
        holding = f" and each PROBE pin at its state times {probed.volts_per_net:.3g} V"
        yield (
            f"To load a probe, hold {LOAD} high{holding if probed.kind == 'sigmoid' else ''}. The "
            f"recall starts as {LOAD} falls, and its time constant is "
            f"{engineer_value(float(f'{board.time_unit:.3g}'))}s."
        )


def _names(board: Board) -> str:
    neuron = board.neurons[-1]
    return (
        f"{neuron.name} is the output of the last neuron, {neuron.inverted} its inverted output, "
        "and so on. A positive weight comes from a true output, a negative one from an inverted "
        "output, and a bias from a supply. Wires that cross are joined only at a dot."
    )
