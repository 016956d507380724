"""The native transient of amplifiers that meet their rails, leave them, or rest right on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.engines.native.integrator import Rails, integrate

OMEGA = 600.0
RAILS = Rails(np.array([1.5, 1.5]), 1e4 * OMEGA * np.ones(2))


@pytest.mark.parametrize("gain", 1 + np.array([-1e-4, -1e-6, -1.1e-7, 0, 1e-7, 1e-6, 1e-4]))
def test_an_output_that_rests_at_its_rail_takes_few_steps(gain):
    """An inverter follows a saturated amplifier, whose clamp lets it 0.2 µV past the rail."""
    calls = []

    def slope(volts, time, small_signal):
        calls.append(time)
        assert len(calls) < 10_000
        first, second = volts[..., 0], volts[..., 1]
        return OMEGA * np.stack([(1.6 - first) / 50, (-gain * first - second) / 2], axis=-1)

    course = integrate(slope, RAILS, np.zeros(2), np.linspace(0, 1, 5), np.inf, 1e-8)
    assert_allclose(course[-1], [1.5, -1.5 * min(gain, 1)], atol=3e-6)


def test_an_amplifier_leaves_its_rail_as_soon_as_it_is_driven_back():
    def slope(volts, time, small_signal):
        return OMEGA * (np.array([2, -3]) * np.sin(time) - volts)

    times = np.linspace(0, 7, 141)
    course = integrate(slope, RAILS, np.zeros(2), times, np.inf, 1e-8)
    lagging = np.outer(np.sin(np.maximum(times - 1 / OMEGA, 0)), [2, -3])
    assert_allclose(course, np.clip(lagging, -1.5, 1.5), atol=1e-3)


def test_a_bam_whose_amplifiers_clip_is_integrated_as_in_ngspice():
    network = cb.bam([[1, -1, 1, -1], [1, 1, -1, -1]], [[1, 1], [1, -1]])
    settings = {"amplifier.swing": 1.3, "amplifier.bandwidth": 10e6}
    chip = cb.program(network, cb.preset("realistic").set(settings))
    native, ngspice = (cb.compare(chip, [[1, -1, 1, -1]], engine=e) for e in ("native", "ngspice"))
    assert "every tick was integrated" in native.circuit.notes[0]
    assert np.abs(native.waveforms().net).max() == pytest.approx(1.5, abs=1e-3)
    assert_allclose(native.circuit.nets, ngspice.circuit.nets, atol=1e-4)
