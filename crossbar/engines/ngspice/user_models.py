"""Users' own models in a netlist: their checked text, each behind a subcircuit with fixed pins."""

from collections.abc import Iterable, Iterator

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.features import Feature, features_of
from crossbar.engines.ngspice.syntax import number
from crossbar.hardware.measured_opamp import MeasuredAmplifier
from crossbar.hardware.own_models import ROLES, ModelSettings, SupplySettings
from crossbar.hardware.pins import GROUND, OPEN
from crossbar.hardware.spec import Hardware
from crossbar.io.spice.subcircuit import Subcircuit

SUPPLIES = "vcc vee"
"""The nodes that `supply_lines` drives."""
WRAPPER_PINS = {
    "opamp": "plus minus vcc vee out",
    "comparator": "plus minus vcc vee out",
    "access": "drain source vcc vee",
}
_LEAK = 1e12
"""Ohms from a pin that is left open, so that its node has a voltage."""


def definitions(hardware: Hardware, roles: Iterable[str] = ROLES) -> list[str]:
    """The lines that define a subcircuit for each of these roles that has a user's model.

    `user_opamp` and `user_comparator` have the pins `plus minus vcc vee out`. `user_access` has
    `drain source vcc vee`, and is always on. Call this once for a netlist, with all its roles.
    """
    wanted = set(roles)
    options: dict[str, str] = {}
    shared: dict[str, tuple[str, ...]] = {}
    subcircuits: list[str] = []
    for settings in hardware.own_models:
        if settings.model and settings.role in wanted:
            options |= settings.model.options
            shared |= settings.model.shared
            subcircuits += ["", f"* The subcircuit of {settings.role}.model, and its pin order."]
            subcircuits += settings.model.lines
            subcircuits += _wrapper(settings, settings.model, hardware.supply)
    lines = [f".options {name}={value}" for name, value in options.items()]
    return lines + [line for each in shared.values() for line in each] + subcircuits


def compatibility_mode(hardware: Hardware) -> str | None:
    """ngspice's `ngbehavior` for the hardware's models, or None if they need none.

    It ends in `a`, for the whole netlist: without that it applies only to included files.
    """
    dialects = {dialect for settings in hardware.own_models for dialect in settings.dialects}
    return "".join(sorted(dialects)) + "a" if dialects else None


def batch_command(hardware: Hardware, file: str = "FILE") -> str:
    """The command line that runs an exported netlist, which cannot set its own mode."""
    mode = compatibility_mode(hardware)
    return f"ngspice -D ngbehavior={mode} -b {file}" if mode else f"ngspice -b {file}"


def notes_on_input_current(circuit: Circuit) -> list[str]:
    """A sentence that names the op-amp's input current, if that is large enough to count."""
    opamp = circuit.own_models.hardware.amplifier_in_use
    if not isinstance(opamp, MeasuredAmplifier) or Feature.INPUT_CURRENT not in features_of(
        circuit
    ):
        return []
    ohms = max(layer.largest_feedback for layer in circuit.layers.values())
    return [
        f"The input current of opamp.model, {opamp.input_current * 1e6:.3g} µA, puts "
        f"{opamp.input_current * ohms:.3g} V on a feedback resistor of {ohms / 1e3:.3g} kΩ."
    ]


def supply_lines(supply: SupplySettings) -> Iterator[str]:
    """The sources of the nodes `vcc` and `vee`. Node 0 is the signal ground."""
    negative, positive = supply.rails
    yield f"\n* The supplies: {supply}."
    if supply.is_single:
        yield "* Node 0 is the signal ground, midway between them."
    yield f"Vcc vcc 0 {number(positive)}"
    yield f"Vee vee 0 {number(negative)}"


def _wrapper(settings: ModelSettings, model: Subcircuit, supply: SupplySettings) -> Iterator[str]:
    yield f".subckt user_{settings.role} {WRAPPER_PINS[settings.role]}"
    nodes = settings.pinout.nodes(settings.pins, model.pins)
    for index, node in enumerate(nodes):
        if node == GROUND:  # that of the supplies, which on a single one is not the signals'
            nodes[index] = "vee" if supply.is_single else "0"
        elif node == OPEN:
            nodes[index] = f"open{index + 1}"
            yield f"Ropen{index + 1} {nodes[index]} vee {_LEAK:g}"
    yield f"Xpart {' '.join(nodes)} {model.netlist_name} {settings.parameters or ''}".rstrip()
    yield ".ends"
