import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

SAVED = Path(__file__).parents[1] / "saved"
rng = np.random.default_rng(0)
KEYS, VALUES = rng.choice([-1.0, 1.0], (3, 7)), rng.choice([-1.0, 1.0], (3, 4))
LAYERS = cb.backprop(KEYS, VALUES, hidden=[3], epochs=3, activation="relu")
CASES = [
    (LAYERS, {"adc.bits": 5, "dac.bits": 4, "tile.rows": 4, "layer.y.cell.levels": 8}),
    (LAYERS, {"mapping.scheme": "offset", "mapping.slices": 2, "cell.levels": 4}),
    (LAYERS, {"cell.stuck_on": 0.2, "compensation.placement": True, "compensation.wires": True}),
    (LAYERS, {"cell.spread": [[0, 1e-6], [1e-3, 2e-6]], "cell.drift_nu": 0.1, "cell.time": 99}),
    (LAYERS, {"pulse.law": "soft-bounds", "pulse.step_noise": 1, "cell.programming_sigma": 0}),
    (cb.bam(KEYS, VALUES, x_threshold=1), {"cell.read_sigma": 0.02}),
    (cb.bam(KEYS, VALUES), {"circuit.style": "classic", "cell.series": 24}),
]


@pytest.mark.parametrize(("network", "settings"), CASES)
def test_a_saved_chip_is_the_same_circuit(network, settings, tmp_path):
    chip = cb.age(
        cb.program(
            network,
            cb.preset("realistic").set(settings),
            5,
            2 * KEYS if network is LAYERS else None,
        ),
        7,
    )
    cb.save_chip(chip, tmp_path / "chip")
    again = cb.load_chip(tmp_path / "chip")
    assert cb.netlist(again, KEYS) == cb.netlist(chip, KEYS)
    assert (again.hardware.settings(), again.writing) == (chip.hardware.settings(), chip.writing)
    assert_array_equal(cb.write_cells(again).tiles[0].g, cb.write_cells(chip).tiles[0].g)
    assert_array_equal(
        cb.load_network(tmp_path / "chip").connections[0].weights, network.connections[0].weights
    )


def test_a_chip_of_format_version_1_still_gives_its_outputs():
    chip = cb.load_chip(SAVED / "chip-1" / "chip.npz")
    before = json.loads((SAVED / "chip-1" / "compare.json").read_text())
    now = cb.compare(chip, [[1, 1], [1, -1], [-1, 1], [-1, -1]], engine="native")
    assert_allclose(now.circuit.outputs, [each["circuit"] for each in before["probes"]], rtol=1e-9)
    assert chip.writing.to_dict() == before["writing"]


def test_other_files_and_chips_are_refused(tmp_path):
    path = tmp_path / "chip.npz"
    cb.save_network(LAYERS, path)
    with pytest.raises(cb.InputError, match="no chip"):
        cb.load_chip(path)

    cb.save_chip(cb.program(LAYERS), path)
    with np.load(path) as archive:
        entries = dict(archive)
    later = entries["chip"].tobytes().replace(b'"version": 2', b'"version": 99')
    np.savez(path, **entries | {"chip": np.frombuffer(later, np.uint8)})
    with pytest.raises(cb.InputError, match=r"version 99.*upgrade"):
        cb.load_chip(path)
    np.savez(path, **entries | {"tile0_written": np.ones(3)})
    with pytest.raises(cb.InputError, match="damaged"):
        cb.load_chip(path)

    class Halved(cb.Device):
        def write(self, target, draws):
            return target / 2

    with pytest.raises(cb.InputError, match="your own code"):
        cb.save_chip(cb.program(LAYERS, cb.Hardware().set({"cell.device": Halved()})), path)
