"""The drawing of each kind of neuron. Its line comes in at the origin, from the left."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

from crossbar.boards.board import Board, BoardNeuron, Component, Role
from crossbar.boards.kicad.drawing import Drawing
from crossbar.boards.kicad.geometry import ORIGIN, Direction, Point, text_width
from crossbar.boards.kicad.symbols import TWO_PIN_LENGTH

_FEEDBACK_PITCH = 5
"""Between the parts that are stacked above an op-amp."""
_BRIDGE_WIDTH = 11


def draw_neuron(board: Board, neuron: BoardNeuron) -> Drawing:
    """All its parts but its weights and its bias. An input has only an inverter, or nothing."""
    return _NeuronDrawing(board, neuron).drawn()


def amplifier(drawing: Drawing, component: Component, minus: Point) -> dict[str, Point]:
    """Place an op-amp or a comparator by its inverting input, and give its pins."""
    return drawing.section(component, minus.moved(6, 2), minus.moved(7, 6))


def flip_flop(drawing: Drawing, component: Component, d: Point) -> None:
    """Place one by its D input, and lead all its other pins to their nets."""
    pins = drawing.section(component, d.moved(6, 2), d.moved(10, -4.5))
    drawing.lead(component.nets["clock"], pins["clock"], Direction.LEFT)
    for name, outwards in (("set", Direction.UP), ("reset", Direction.DOWN)):
        corner = drawing.wire(pins[name], pins[name].towards(outwards, 1))
        drawing.lead(component.nets[name], corner, Direction.LEFT)
    for name in ("q", "not_q"):
        drawing.lead(component.nets[name], pins[name], Direction.RIGHT)


def switch(drawing: Drawing, component: Component, b: Point) -> None:
    """Place one by its right pin, and lead its other pins to their nets."""
    pins = drawing.section(component, b.moved(-5, 0), b.moved(-5, -3.2), "row")
    drawing.lead(component.nets["a"], pins["a"], Direction.LEFT)
    corner = drawing.wire(pins["control"], pins["control"].moved(0, 1))
    drawing.lead(component.nets["control"], corner, Direction.LEFT)


class _NeuronDrawing:
    """Each stage starts at a point, and gives the point at which its signal leaves."""

    def __init__(self, board: Board, neuron: BoardNeuron) -> None:
        self._neuron = neuron
        self._drawing = Drawing(board)
        self._parts: dict[Role, list[Component]] = defaultdict(list)
        for component in board.components:
            if component.neuron == neuron.name:
                self._parts[component.role].append(component)

    def drawn(self) -> Drawing:
        by_kind = {
            "input": self._input,
            "latched": self._latched,
            "sigmoid": self._sigmoid,
            "linear": self._linear,
            "rectified": self._linear,
        }
        by_kind[self._neuron.kind]()
        return self._drawing

    def _input(self) -> None:
        if self._parts["inverter"]:
            self._drawing.named_wire(self._neuron.name, ORIGIN, Direction.LEFT)
            out = self._inverter(self._neuron.name, ORIGIN)
            self._drawing.named_wire(self._neuron.inverted, out, Direction.RIGHT)

    def _latched(self) -> None:
        drawing = self._drawing
        (comparator,) = self._parts["comparator"]
        (latch,) = self._parts["flip-flop"]
        out = self._summing_amplifier(ORIGIN)
        named = drawing.named_wire(self._neuron.net_node, out, Direction.RIGHT)
        decision = self._grounded_amplifier(comparator, drawing.wire(named, named.moved(2, 0)))
        corner = drawing.wire(decision, Point(decision.x, 0))
        for pull_up in self._parts["pull-up"]:
            drawing.to_supply(pull_up, latch.nets["d"], corner, Direction.UP)
        room_for_labels = ceil(text_width(latch.nets["clock"])) + 5
        flip_flop(drawing, latch, drawing.wire(corner, corner.moved(room_for_labels, 0)))

    def _sigmoid(self) -> None:
        drawing = self._drawing
        neuron = self._neuron
        line_end = self._line_loads(ORIGIN)
        inverted = self._summing_amplifier(self._bridge(line_end))
        named = drawing.named_wire(neuron.inverted, inverted, Direction.RIGHT)
        out = self._inverter(neuron.inverted, named)
        corner = drawing.wire(out, out.moved(2, 0))
        drawing.named_wire(neuron.name, corner, Direction.RIGHT)
        for balance in self._parts["bridge balance"]:
            above = Point(line_end.x, -3 * _FEEDBACK_PITCH + 1)
            start = drawing.wire(line_end, above, above.moved(22, 0))
            drawing.wire(drawing.two_pins(balance, neuron.line, start, Direction.RIGHT), corner)

    def _linear(self) -> None:
        drawing = self._drawing
        neuron = self._neuron
        stage = self._rectifier if self._parts["rectifier"] else self._summing_amplifier
        named = drawing.named_wire(neuron.inverted, stage(ORIGIN), Direction.RIGHT)
        if self._parts["inverter"]:
            drawing.named_wire(neuron.name, self._inverter(neuron.inverted, named), Direction.RIGHT)

    def _line_loads(self, start: Point) -> Point:
        """The ballast and the lag below the line, and the load switch above it."""
        drawing = self._drawing
        line = self._neuron.line
        for ballast in self._parts["ballast"]:
            drawing.to_supply(ballast, line, start, Direction.DOWN)
        for lag in self._parts["lag"]:
            drawing.to_supply(lag, line, start.moved(11, 0), Direction.DOWN)
        for load_switch in self._parts["load switch"]:
            b = start.moved(21, -8)
            switch(drawing, load_switch, b)
            drawing.wire(b, start.moved(22, 0))
        return drawing.wire(start, start.moved(25 if self._parts["lag"] else 8, 0))

    def _bridge(self, start: Point) -> Point:
        """Four diodes that all point down, fed from the left at the top and at the bottom."""
        drawing = self._drawing
        line = self._neuron.line
        left = drawing.wire(start, start.moved(19, 0))
        right = left.moved(_BRIDGE_WIDTH, 0)
        summing = self._parts["amplifier"][0].nets["minus"]
        for inner_pin, outer_pin, outwards in (
            ("cathode", "anode", Direction.UP),
            ("anode", "cathode", Direction.DOWN),
        ):
            ends = []
            for net, middle in ((line, left), (summing, right)):
                (diode,) = (each for each in self._parts["bridge"] if each.nets[inner_pin] == net)
                ends.append(drawing.two_pins(diode, net, middle, outwards))
            fed = diode.nets[outer_pin]
            (feed,) = (each for each in self._parts["bridge feed"] if fed in each.nets.values())
            feed_at = drawing.wire(ends[1], ends[0].moved(-5, 0))
            drawing.to_supply(feed, fed, feed_at, Direction.LEFT)
        return drawing.wire(right, right.moved(10, 0))

    def _summing_amplifier(self, summing: Point) -> Point:
        feedback = self._parts["feedback"] + self._parts["compensation"]
        return self._inverting_stage(self._parts["amplifier"][0], feedback, summing)

    def _rectifier(self, summing: Point) -> Point:
        """One diode goes round the op-amp, and the other lies inside the resistor's loop."""
        line = self._neuron.line
        (opamp,) = self._parts["amplifier"]
        (clamp,) = (each for each in self._parts["rectifier"] if line in each.nets.values())
        (series,) = (each for each in self._parts["rectifier"] if each is not clamp)
        drive = self._inverting_stage(opamp, [clamp], summing)
        start = self._drawing.wire(drive, drive.moved(3, 0))
        end = self._drawing.two_pins(series, opamp.nets["out"], start, Direction.RIGHT, "stacked")
        out = self._drawing.wire(end, end.moved(3, 0))
        feedback = self._parts["feedback"] + self._parts["compensation"]
        self._feedback(feedback, line, summing.moved(0, -_FEEDBACK_PITCH), out)
        return out

    def _inverter(self, source: str, start: Point) -> Point:
        drawing = self._drawing
        (resistor,) = self._parts["inverter input"]
        pin = drawing.wire(start, start.moved(2, 0))
        end = drawing.two_pins(resistor, source, pin, Direction.RIGHT, "stacked")
        feedback = self._parts["inverter feedback"] + self._parts["inverter compensation"]
        summing = drawing.wire(end, end.moved(2, 0))
        return self._inverting_stage(self._parts["inverter"][0], feedback, summing)

    def _inverting_stage(
        self, opamp: Component, feedback: Sequence[Component], summing: Point
    ) -> Point:
        out = self._grounded_amplifier(opamp, self._drawing.wire(summing, summing.moved(2, 0)))
        self._feedback(feedback, opamp.nets["minus"], summing, out)
        return out

    def _grounded_amplifier(self, component: Component, minus: Point) -> Point:
        """Its output's wire is long enough to pass the name of its type."""
        pins = amplifier(self._drawing, component, minus)
        self._drawing.lead(component.nets["plus"], pins["plus"], Direction.DOWN)
        length = max(2, ceil(text_width(component.value_text)) - 5)
        return self._drawing.wire(pins["out"], pins["out"].moved(length, 0))

    def _feedback(self, parts: Sequence[Component], net: str, left: Point, right: Point) -> None:
        """Parts in parallel, one above another, from `net` on the left."""
        drawing = self._drawing
        indent = (right.x - left.x - TWO_PIN_LENGTH) // 2
        for part in parts:
            left = drawing.wire(left, left.moved(0, -_FEEDBACK_PITCH))
            start = drawing.wire(left, left.moved(indent, 0))
            drawing.wire(drawing.two_pins(part, net, start, Direction.RIGHT), right)
            right = Point(right.x, left.y)
