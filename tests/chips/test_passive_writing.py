"""Pulses through the wires of a passive array, against a transient of memristors in ngspice."""

import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import crossbar as cb

SIZE = 8
START = np.random.default_rng(0).uniform(20e-6, 90e-6, (SIZE, SIZE))
WIDTH = 100e-9
BIAS = {"v/2": (1 / 2, 1 / 2), "v/3": (1 / 3, 2 / 3)}


def hardware_for(scheme, **settings):
    return cb.Hardware().set(
        {"wire.r_row": 60, "wire.r_col": 90, "array.r_driver": 100, "array.r_sense": 50}
        | {"pulse.law": "soft-bounds", "pulse.step": 0.005, "pulse.scheme": scheme}
        | {"pulse.voltage": 2, "pulse.threshold": 0.3, "pulse.v0": 0.6}
        | settings
    )


def transient(hardware, phases, folder):
    """The cells' last siemens and the drivers' joules. It shares no code with the package.

    A cell's conductance in µS is the voltage on a capacitor, which its own voltage charges.
    """
    pulse = hardware.pulse
    other_rows, other_columns = BIAS[pulse.scheme]
    lines = ["memristors", ".func over(v) {max(abs(v) - 0.3, 0)}"]
    rate = f"{0.005 * 90 / WIDTH / np.sinh(1.7 / 0.6):.12g}"

    def source(node, volts):
        points = ["0 0"]
        for number, level in enumerate(volts):
            start = (2 * number + 1) * WIDTH
            times = start + np.array([0, 1e-4, 1, 1 + 1e-4]) * WIDTH
            points += [
                f"{t:.12g} {v:.12g}" for t, v in zip(times, [0, level, level, 0], strict=True)
            ]
        lines.append(f"v{node} {node} 0 pwl({' '.join(points)})")

    for k in range(SIZE):
        amplitudes = [pulse.amplitude * sign for _, _, sign in phases]
        source(
            f"in{k}",
            amplitudes * np.array([1 if k in rows else other_rows for rows, _, _ in phases]),
        )
        source(
            f"out{k}",
            amplitudes * np.array([0 if k in own else other_columns for _, own, _ in phases]),
        )
        lines += [f"rd{k} in{k} w{k}_0 100", f"rs{k} b{SIZE}_{k} out{k} 50"]
    for i, j in np.ndindex(SIZE, SIZE):
        top, bottom, state = f"w{i}_{j + 1}", f"b{i}_{j}", f"g{i}_{j}"
        lines += [f"rw{i}_{j} w{i}_{j} {top} 60", f"rb{i}_{j} {bottom} b{i + 1}_{j} 90"]
        if hardware.selector.i0:
            lines.append(f"bs{i}_{j} {top} m{i}_{j} i=2u*sinh(v({top}, m{i}_{j})/0.2)")
            top = f"m{i}_{j}"
        v = f"v({top}, {bottom})"
        room = f"({v} > 0 ? (100 - v({state}))/45 : (10 - v({state}))/45)"
        lines += [
            f"bc{i}_{j} {top} {bottom} i=1u*v({state})*{v}",
            f"bg{i}_{j} 0 {state} i=1n*{rate}*sinh(over({v})/0.6)*{room}",
            f"c{i}_{j} {state} 0 1n ic={1e6 * START[i, j]:.12g}",
        ]
    watts = " ".join(f"-v({side}{k})*i(v{side}{k})" for side in ("in", "out") for k in range(SIZE))
    lines += [f"be 0 energy i={watts}", "ce energy 0 1n ic=0", ".options reltol=1e-6"]
    lines += [".control", f"tran {WIDTH / 4} {(2 * len(phases) + 1) * WIDTH} uic", "set numdgt=12"]
    nodes = [f"g{i}_{j}" for i, j in np.ndindex(SIZE, SIZE)] + ["energy"]
    lines += [f"print v({node})[length(time) - 1]" for node in nodes] + ["quit", ".endc", ".end"]
    (folder / "write.cir").write_text("\n".join(lines))
    printed = subprocess.run(
        ["ngspice", "-b", folder / "write.cir"], capture_output=True, text=True
    )
    values = np.array(re.findall(r"(?m)\] = (\S+)$", printed.stdout), dtype=float)
    return 1e-6 * values[:-1].reshape(SIZE, SIZE), 1e-9 * values[-1]


@pytest.mark.parametrize(
    ("scheme", "settings"),
    [
        ("v/2", {}),
        ("v/3", {}),
        ("v/2", {"selector.i0": 2e-6, "selector.v0": 0.2, "pulse.drive": 3}),
    ],
    ids=["half", "third", "selectors"],
)
def test_ngspice_gives_every_cell_the_same_change(scheme, settings, tmp_path):
    hardware = hardware_for(scheme, **settings)
    counts = np.zeros((SIZE, SIZE))
    counts[0, 7], counts[3, 7], counts[6, 1] = 6, 2, -4
    phases = [({6}, {1}, -1)] * 4 + [({0, 3}, {7}, 1)] * 2 + [({0}, {7}, 1)] * 4
    array = cb.PulsedArray(START, hardware)
    array.pulse(counts)
    g, joules = transient(hardware, phases, tmp_path)

    ours = array.g - START
    error = np.abs(ours - (g - START)).max() / np.abs(ours[counts != 0]).min()
    print(f"{scheme} {settings}: {error:.2%}; energy {array.cost.energy / joules - 1:.2%}")
    assert error < 0.02
    # The disturbance is itself far smaller than that limit, so it is held to its own size too.
    assert np.abs(ours[counts == 0]).max() > 0.02 * np.abs(ours).max()
    assert_allclose(ours[counts == 0], (g - START)[counts == 0], rtol=0.02, atol=1e-11)
    assert array.cost.energy == pytest.approx(joules, rel=0.01)
    assert array.cost.time == pytest.approx(len(phases) * WIDTH)


def test_trains_below_the_threshold_disturb_nothing_on_perfect_wires():
    rng = np.random.default_rng(1)
    on_rows, on_columns = rng.integers(-1, 2, (2, 12, SIZE), dtype=np.int8)
    direct = cb.Hardware().set({"pulse.law": "soft-bounds", "pulse.step": 0.01})
    passive = direct.set({"pulse.scheme": "v/2", "pulse.threshold": 0.8})
    arrays = [cb.PulsedArray(START, each) for each in (direct, passive)]
    for array in arrays:
        array.pulse_trains(on_rows, on_columns)
        assert (array.pulses == np.abs(on_rows).T.astype(int) @ np.abs(on_columns)).all()
    assert_allclose(arrays[0].g, arrays[1].g, rtol=1e-12)
    assert arrays[0].cost.time == arrays[1].cost.time
    assert arrays[1].cost.energy > 1.5 * arrays[0].cost.energy  # the half-selected cells conduct


def test_verifying_mends_what_wires_and_disturbance_spoil():
    network = cb.hardwired(np.random.default_rng(0).uniform(-1, 1, (3, 6)))
    hardware = hardware_for("v/3", **{"pulse.law": "constant", "pulse.threshold": 0.6})
    blind, verified = (
        cb.program(network, hardware.set({"compensation.writes": n})) for n in (1, 20)
    )
    assert verified.writing.missed == 0 < blind.writing.missed


def test_a_job_of_hours_is_refused():
    array = cb.PulsedArray(np.full((300, 300), 50e-6), hardware_for("v/2"))
    with pytest.raises(cb.InputError, match=r"pulse.scheme would solve"):
        array.pulse(np.full((300, 300), 1000))
