"""Measuring a user's op-amp in ngspice, for the native engine and for a chip's voltage ranges.

Every measurement is made in closed loop, with the non-inverting input at the signal ground, which
is node 0. The feedback is a controlled source, so that only the load draws a current.
"""

from collections.abc import Sequence
from math import log, pi
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.model_check import naming_unreadable_models
from crossbar.engines.ngspice.retries import with_retries
from crossbar.engines.ngspice.session import Aids, NoSolutionError, Session
from crossbar.engines.ngspice.starts import opamp_instances, resting_volts, start_lines
from crossbar.engines.ngspice.syntax import number
from crossbar.engines.ngspice.user_models import compatibility_mode, definitions, supply_lines
from crossbar.errors import InputError, ResourceError, SimulationError
from crossbar.hardware.measured_opamp import MeasuredAmplifier
from crossbar.hardware.sections import AmplifierSettings
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats

LOAD = 1e4
"""Ohms from the output to the signal ground, as on most data sheets."""
_FEEDBACK = 0.5
"""The share of the output that reaches the inverting input, as in an inverter."""
_LEAST_GAIN = 10.0
_LEAST_SWING = 0.05
"""Of each supply."""
_OVERDRIVE = 1.1
"""The sweep asks for this many times each supply."""
_SWEEP_STEPS = 110
_R_STEP = 100.0
"""Ohms before the input during a step, which would otherwise short its protection diodes."""
_HIGHEST_FREQUENCY = 1e11


def measured_amplifier(hardware: Hardware, timeout: float = 120.0) -> MeasuredAmplifier:
    """The gain, bandwidth, slew rate, output resistance, swing and offset of `opamp.model`.

    Args:
        timeout: seconds for each of the three analyses.
    """
    if hardware.opamp.model is None:
        raise InputError("there is no op-amp to measure; set opamp.model")
    mode = compatibility_mode(hardware)
    with naming_unreadable_models(hardware), Session(timeout, mode) as session:
        bench = _Bench(hardware, session)
        lowest, highest, loaded_gain, offset, input_current = bench.at_dc()
        rail = min(-lowest, highest)
        bandwidth, r_out = bench.small_signal(rail)
        slew_rate = bench.slew_rate(rail, bandwidth / (1 + r_out / LOAD))
    own = hardware.amplifier
    return MeasuredAmplifier(
        gain=min(loaded_gain * (1 + r_out / LOAD), 1e12),
        bandwidth=max(bandwidth, 1.0),
        slew_rate=slew_rate,
        r_out=r_out,
        rail=rail,
        saturates=True,
        swing=own.swing,
        offset_sigma=own.offset_sigma,
        power=own.power,
        offset=offset,
        input_current=input_current,
        lowest=lowest,
        highest=highest,
    )


class _Bench:
    """Op-amps whose outputs are asked to follow the node `asked`, times a factor."""

    def __init__(self, hardware: Hardware, session: Session) -> None:
        self._hardware = hardware
        self._session = session
        self._resting_volts = resting_volts(hardware, session)

    def at_dc(self) -> tuple[float, float, float, float, float]:
        """The lowest and highest output, the gain into the load, the offset and the input current.

        All are in volts, but for the gain and the amperes of the last.
        """
        negative, positive = self._hardware.supply.rails
        step = _OVERDRIVE / _SWEEP_STEPS
        # Both sweeps start from the middle, where a solution is easiest to find.
        lines = [*_stage("down", negative), *_stage("up", positive), "Vasked asked 0 0"]
        lines.append(f".dc Vasked {-step} {_OVERDRIVE + step / 2} {step}")
        vectors = ["out_down", "out_up", "minus_down", "minus_up", "efeedback_up#branch"]
        _, values = self._run(lines, vectors, _OVERDRIVE)
        down, up, minus_down, minus_up, amperes = values[1:].T
        lowest = max(float(down.min()), negative)
        highest = min(float(up.max()), positive)
        if lowest > _LEAST_SWING * negative or highest < _LEAST_SWING * positive:
            raise self._broken(
                f"its output only goes from {lowest:.3g} to {highest:.3g} V round the signal ground"
            )
        half = min(-lowest, highest) / 2
        low = np.argmax(down <= -half)
        high = np.argmax(up >= half)
        inverse_gain = (minus_down[low] - minus_up[high]) / (up[high] - down[low])
        if inverse_gain < -1e-12:
            raise self._broken("its output falls when in+ rises")
        gain = 1 / max(float(inverse_gain), 1e-12)
        if gain < _LEAST_GAIN:
            raise self._broken(f"its gain is only {gain:.3g}")
        return lowest, highest, gain, float(minus_up[0] + up[0] / gain), float(abs(amperes[0]))

    def small_signal(self, rail: float) -> tuple[float, float]:
        """The gain-bandwidth product with no load, in Hz, and the output resistance in ohms.

        Both are taken a little below the frequency of unity gain, which decides how a loop
        settles. The output is held off zero, where a class B stage has no gain.
        """
        lines = [*_stage("light"), *_stage("heavy", load=LOAD / 2)]
        lines.append(f"Vasked asked 0 dc {number(rail / 4)} ac 1")
        lines.append(f".ac dec 10 0.01 {_HIGHEST_FREQUENCY:g}")
        names = ["minus_light", "minus_heavy", "out_light", "out_heavy"]
        hertz, volts = self._run(lines, names, _HIGHEST_FREQUENCY / 2)
        # With one pole, 1 / gain = (1 / A₀ + j f / bandwidth) (1 + r_out / load).
        with np.errstate(divide="ignore", invalid="ignore"):  # far above it, the output may be 0
            light, heavy = (-volts[:, :2] / volts[:, 2:]).T
        has_fallen = np.abs(light) > max(0.05, 3 * abs(light[0]))
        point = int(np.argmax(has_fallen))
        unloaded = 2 * light[point] - heavy[point]
        impedance = LOAD * (heavy[point] - light[point]) / unloaded if unloaded else 0.0
        r_out = float(np.clip(np.round(np.real(impedance), 3), 0, 1e6))
        if not has_fallen.any():  # a model with no pole is as fast as the ideal op-amp
            return AmplifierSettings().bandwidth, r_out
        return float(hertz[point] * (1 + r_out / LOAD) / abs(light[point].imag)), r_out

    def slew_rate(self, rail: float, bandwidth: float) -> float | None:
        """That of the slower edge in V/s, or None if the bandwidth explains both edges."""
        time_constant = 1 / (2 * pi * bandwidth * _FEEDBACK)
        step = 1.6 * rail
        for length in time_constant * np.array([30, 600, 12_000, 240_000]):
            lines = [
                *_stage("up", step / 2, r_input=_R_STEP),
                *_stage("down", -step / 2, r_input=_R_STEP),
            ]
            # It starts from zero, where an operating point is easiest to find.
            corners = ((0, 0), (0.5, -1), (1, -1), (1.0001, 1))
            points = " ".join(f"{number(at * length)} {level}" for at, level in corners)
            lines.append(f"Vasked asked 0 PWL({points})")
            lines.append(f".tran {length / 500:.6g} {2.01 * length:.6g} 0 {length / 500:.6g}")
            times, volts = self._run(lines, ["out_up", "out_down"], 2 * length)
            after = times >= length
            rising = _edge_seconds(times[after], 0.5 + volts[after, 0] / step)
            falling = _edge_seconds(times[after], 0.5 - volts[after, 1] / step)
            if rising and falling:
                seconds = max(rising, falling)
                is_slewing = seconds > 1.1 * log(2) * time_constant
                return max(0.4 * step / seconds, 1.0) if is_slewing else None
        raise self._broken("its output does not follow a step")

    def _run(
        self, lines: list[str], vectors: Sequence[str], end: float
    ) -> tuple[Floats, NDArray[Any]]:
        """The points of the analysis in the last line, which must reach `end`, and the vectors."""
        analysis = lines[-1].split()[0]
        opamps = [each.name for each in opamp_instances(lines)]
        netlist = decks.deck(
            definitions(self._hardware, ["opamp"]),
            supply_lines(self._hardware.supply),
            lines,
            [] if analysis == ".tran" else start_lines(opamps, self._resting_volts, self._hardware),
            [".options method=gear reltol=1e-5 vntol=1e-9 abstol=1e-9 itl1=500 itl2=200"],
            decks.save_lines(vectors),
        )

        def job(session: Session) -> tuple[Floats, NDArray[Any]]:
            session.load(netlist)
            if analysis == ".dc":
                session.run_from_guess(Aids.ALL, Aids.STEPPING)
            else:  # only a transient recovers from a start that has not settled
                session.set_aids(Aids.ALL if analysis == ".tran" else Aids.STEPPING)
                session.run()
            points, values = session.vectors(vectors)
            if points[-1] < end * (1 - 1e-9):
                raise NoSolutionError("ngspice stopped before the end of the analysis")
            return points, values

        try:
            result, _ = with_retries(job, self._session)
        except NoSolutionError as error:
            raise SimulationError(f"{self._subject} cannot be measured: {error}") from None
        except ResourceError:
            raise ResourceError(
                f"{self._subject} cannot be measured: ngspice did not finish its {analysis} in "
                "time. It may oscillate at a gain of 2, as a current-feedback op-amp does with no "
                "feedback resistor; try another part"
            ) from None
        return result

    @property
    def _subject(self) -> str:
        return f"opamp.model ({self._hardware.opamp.model})"

    def _broken(self, symptom: str) -> InputError:
        return InputError(
            f"{self._subject} is no working op-amp on {self._hardware.supply}: {symptom}; "
            "check the order of opamp.pins, and the supplies"
        )


def _stage(name: str, factor: float = 1.0, load: float = LOAD, r_input: float = 0.0) -> list[str]:
    """An op-amp in a loop that holds the node out_NAME at `factor` times the node `asked`."""
    pin = f"pin_{name}" if r_input else f"minus_{name}"
    lines = [
        f"Ewanted_{name} wanted_{name} 0 asked 0 {number(factor)}",
        f"Efeedback_{name} minus_{name} 0 out_{name} wanted_{name} {_FEEDBACK}",
        f"X{name} 0 {pin} vcc vee out_{name} user_opamp",
        f"Rload_{name} out_{name} 0 {number(load)}",
    ]
    if r_input:
        lines.append(f"Rinput_{name} minus_{name} {pin} {number(r_input)}")
    return lines


def _edge_seconds(times: Floats, progress: Floats) -> float | None:
    """The time that a step takes from 20 to 60 %; None if it had no time to start or to end."""
    if progress[0] > 0.15 or progress[-1] < 0.8:
        return None
    moments = []
    for level in (0.2, 0.6):
        after = int(np.argmax(progress >= level))
        around = slice(after - 1, after + 1)
        moments.append(np.interp(level, progress[around], times[around]))
    return float(moments[1] - moments[0])
