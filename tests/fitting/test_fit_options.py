"""Each option of `fit` is used or refused, and following an error's advice works."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import crossbar as cb

VOLTS = np.r_[-0.5:0.5:41j, 0.475:-0.525:41j].round(6)
AMPERES = VOLTS * np.repeat([20e-6, 80e-6], 41)
UP = 50e-6 - 40e-6 * np.exp(-np.arange(60) / 8)
DOWN = 60e-6 - UP


@pytest.fixture
def save(cli):
    def to_file(header, *columns):
        length = max(map(len, columns))
        rows = zip(*([*map(str, each), *[""] * length] for each in columns), strict=False)
        Path("t.csv").write_text("\n".join([header, *map(",".join, list(rows)[:length])]))
        return "t.csv"

    return to_file


def ends(device):
    return device.hardware.cell.g_min, device.hardware.cell.g_max


def test_units_serve_for_columns_of_their_own_kind(save):
    path = save("", VOLTS * 1e3, AMPERES * 1e6)
    assert_allclose(ends(cb.fit(path, voltage=1, current=2, unit="mV,uA")), [20e-6, 80e-6])
    with pytest.raises(cb.InputError, match=r"under 1 Ω.*`unit`"):
        cb.fit(save("V,I", VOLTS, AMPERES * 1e6))


@pytest.mark.parametrize(
    "option",
    ["--unit uA", "--unit kohm", "--time 3", "--value 3", "--run 5", "--times 5", "--level none"],
)
def test_an_option_with_no_effect_is_refused(save, cli, option):
    save("V,I (A),n", VOLTS, AMPERES, np.arange(82))
    assert re.search(f"{option.split()[0]}.* has no effect", cli.error(f"fit t.csv {option} -o d"))


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("a,b,c", {"kind": "pulses", "voltage": 2, "current": 3}),
        ("n,V,I", {"kind": "pulses"}),
        ("pulse,b,current (A)", {"v_read": 0.1}),
    ],
)
def test_a_pulse_train_of_currents(save, header, options):
    path = save(header, np.arange(120), [0.1] * 120, 0.1 * np.r_[UP, DOWN])
    assert_allclose(ends(cb.fit(path, **options)), [10e-6, 50e-6], rtol=0.01)


@pytest.mark.parametrize(
    ("up", "down"), [(UP, DOWN[:25]), (UP[:25], DOWN), (UP, [*[""] * 60, *DOWN])]
)
def test_curves_of_unequal_length(save, up, down):
    device = cb.fit(save("LTP (S),LTD (S)", up, down))
    assert [len(run.g) for run in device.parts["curves"].runs] == [len(up), min(len(down), 60)]
    assert_allclose(ends(device), [10e-6, 50e-6], rtol=0.01)


def test_a_gap_within_a_curve_is_refused(save):
    with pytest.raises(cb.InputError, match="row 11, column 2: the cell is empty"):
        cb.fit(save("LTP (S),LTD (S)", UP, [*DOWN[:9], "", *DOWN[10:]]))


def test_one_rising_curve_is_mirrored_on_request(save):
    both = cb.fit(save("LTP (S),LTD (S)", UP, DOWN)).hardware.pulse
    path = save("pulse,G (S)", np.arange(60), UP)
    with pytest.raises(cb.InputError, match=r"no depression curve.*`symmetric=True`"):
        cb.fit(path)
    mirrored = cb.fit(path, symmetric=True).hardware.pulse
    assert_allclose(mirrored.down.values, both.down.values, rtol=0.01, atol=1e-8)


def test_times_are_kept_with_a_column_for_each_level(save):
    g = np.linspace(10, 11, 12)
    path = save("t (min),LRS (uS),HRS (uS)", np.repeat([0, 1, 2], 4), 5 * g, g)
    cell = cb.fit(path, kind="levels").hardware.cell
    assert cell.reading_times.values.ravel().tolist() == [60, 120]
    assert_allclose(
        np.sort(cell.readings.values[:, 1:], axis=0)[:4], g.reshape(3, 4).T * 1e-6, 1e-6
    )


def test_times_that_no_cells_share_are_asked_about(save):
    path = save("state,R (kohm),time", ["LRS", "HRS"] * 6, [10, 90] * 6, np.arange(12))
    with pytest.raises(cb.InputError, match="give `time='none'`"):
        cb.fit(path)
    assert cb.fit(path, time="none").hardware.cell.readings.values.shape == (12, 2)


def test_words_with_no_role_are_passed_over(save):
    path = save("way,V,state,I,at", ["out"] * 82, VOLTS, ["HRS"] * 82, AMPERES, ["9:15"] * 82)
    assert_allclose(ends(cb.fit(path)), [20e-6, 80e-6])


@pytest.mark.parametrize(
    "top", ["1,2\n3,4\n\nV,I", "\n# note\nVd,Id\nvolts,current", "1,2,3,4", "Sweep,7\n\nV,I"]
)
def test_the_advised_skip_works(save, cli, top):
    save(top, VOLTS, AMPERES)
    line = "fit t.csv --voltage 1 --current 2 -o d.toml"
    if top.startswith("Sweep"):  # a setting, which needs none
        cli(line)
    else:
        cli(f"{line} {re.search(r'--skip [0-9]+', cli.error(line))[0]}")
    assert cb.read_hardware("d.toml").cell.g_max == pytest.approx(80e-6)


def test_a_row_that_sums_up_is_no_cell(save):
    path = save(
        "cell,LRS (kohm),HRS (kohm)", [*range(5), "Std", "N"], [10] * 5 + [1, 5], [90] * 5 + [9, 5]
    )
    with pytest.raises(cb.InputError, match="row 7, column 1: 'Std' is no reading"):
        cb.fit(path, kind="levels")


def test_a_counting_column_and_one_name_are_no_levels(save):
    path = save("No.,A,B,operator", np.arange(1, 7), [10] * 6, [20] * 6, ["tom"] * 6)
    assert_allclose(ends(cb.fit(path, kind="levels", unit="uS")), [10e-6, 20e-6])


def test_a_level_of_badly_written_readings_is_refused(save):
    path = save("A (ohm),B (ohm),C (ohm)", [100] * 4, [200] * 4, ["1.2k"] * 4)
    with pytest.raises(cb.InputError, match=r"column 3: '1\.2k'"):
        cb.fit(path, kind="levels")


@pytest.mark.parametrize("header", ["# in kohm\nA,B", "A (1000 ohm),B (1000 ohm)"])
def test_a_given_unit_never_overrides_the_file(save, header):
    with pytest.raises(cb.InputError, match=r"has no effect|one unit"):
        cb.fit(save(header, [10] * 4, [20] * 4), kind="levels", unit="ohm")


def test_a_sweep_beside_a_longer_one(save):
    path = save("V1,I1,V2,I2", VOLTS, AMPERES, np.tile(VOLTS, 2), np.tile(AMPERES, 2))
    assert_allclose(ends(cb.fit(path, voltage="V1", current="I1")), [20e-6, 80e-6])


@pytest.mark.parametrize(
    "text", ["A,B\n0,1,2\n1,1,2\n2,1,2", "0,1,2\n5,6,7", "x,1\n5,6", "V,I\n1,n/a\n2,3", "G\n1\n2"]
)
def test_errors_name_only_options_that_fit_has(cli, text):
    Path("t.csv").write_text(text)
    advised = set(re.findall(r"--[a-z-]+", cli.error("fit t.csv -o d.toml")))
    assert advised <= set(re.findall(r"--[a-z-]+", cli("fit --help")))
