from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb

LEVELS = np.array([10e-6, 60e-6, 75e-6, 200e-6])


def save(name, header, rows):
    lines = [header] * bool(header) + [",".join(map(str, row)) for row in rows]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def measured_cells(count=400):
    """(cells, 3): level, siemens written with a long upper tail, and after 1000 s."""
    rng = np.random.default_rng(0)
    level = np.tile(np.arange(4), count)
    written = LEVELS[level] + 2e-6 * rng.lognormal(size=len(level))
    # The cells that were written highest fall back most.
    return np.c_[level, written, LEVELS[level] * 0.9 + (written - LEVELS[level]) / 4]


@pytest.fixture
def levels_file(cli):
    cells = measured_cells()
    return save(
        "levels.csv", "level,written (ohm),after 1000 s (ohm)", np.c_[cells[:, 0], 1 / cells[:, 1:]]
    )


def test_a_chip_has_the_real_readings_with_their_tails_and_their_ageing(levels_file, cli):
    cells = measured_cells()
    found = cli.json(f"fit {levels_file} -o device.toml")["validation"]["levels"]
    assert found["failures"] == 0
    assert found["within"] == pytest.approx(0.9, abs=0.06)
    assert "<img" in Path("device-fit.html").read_text()

    network = cb.hardwired(np.random.default_rng(1).uniform(-1, 1, (40, 200)))
    chip = cb.program(network, cb.read_hardware("device.toml"))
    (fresh,), (old,) = chip.tiles, cb.age(chip, 1000).tiles
    for level, target in enumerate(np.unique(fresh.target)):
        real = cells[cells[:, 0] == level]
        own = fresh.target == target
        assert target == pytest.approx(real[:, 1].mean())
        assert np.abs(fresh.g[own][:, None] / real[:, 1] - 1).min(axis=1).max() < 1e-6
        for ours, theirs in ((fresh.g[own], real[:, 1]), (old.g[own], real[:, 2])):
            assert_allclose(
                *(np.quantile(each, [0.1, 0.5, 0.9]) for each in (ours, theirs)), rtol=0.05
            )
        assert np.corrcoef(fresh.g[own], (old.g / fresh.g)[own])[0, 1] < -0.8
    halfway = cb.age(chip, np.sqrt(1001) - 1).tiles[0].g
    assert_allclose(halfway, np.sqrt(fresh.g * old.g))


def test_nothing_goes_beyond_what_was_measured(levels_file):
    hardware = cb.fit(levels_file).hardware
    with pytest.raises(cb.InputError, match="end 1000 s after"):
        hardware.set({"cell.time": 1001})
    with pytest.raises(cb.InputError, match="end 1000 s after"):
        cb.age(cb.program(cb.hardwired([[1.0]]), hardware), 1001)
    with pytest.raises(cb.InputError, match="keep g_min and g_max inside"):
        hardware.set({"cell.g_max": 300e-6})
    with pytest.raises(cb.InputError, match="no later readings"):
        cb.fit(levels_file, value=2).hardware.set({"cell.time": 1})


def test_every_layout_of_the_same_cells_gives_the_same_device(levels_file):
    cells = measured_cells()
    level, written, later = cells.T
    numbers = np.arange(len(cells))
    long = np.vstack(
        [np.c_[numbers, level, 0 * level, written], np.c_[numbers, level, 0 * level + 1e6, later]]
    )
    layouts = [
        cb.fit(save("a.csv", "", cells), level=1, value=[2, 3], unit="S", times=1000),
        cb.fit(save("b.csv", "State,G (uS),baked (uS)", cells * [1, 1e6, 1e6]), times=[1000]),
        cb.fit(
            save("c.csv", "cell,level,Time (ms),G (S)", np.random.default_rng(0).permutation(long))
        ),
        cb.fit(
            save("d.csv", "name,R0,R 1000s", [[f"L{a:g}", 1 / b, 1 / c] for a, b, c in cells]),
            value=[2, 3],
            unit="ohm",
        ),
        cb.fit(*(save(f"{k}.csv", "level,G,G at 1000 s", cells[k::3]) for k in range(3))),
    ]

    def readings(device):
        values = device.hardware.cell.readings.values
        return values[values[:, 1].argsort(kind="stable")]

    expected = readings(cb.fit(levels_file))
    for device in layouts:
        assert_allclose(readings(device), expected, rtol=2e-6)
        assert device.hardware.cell.reading_times.values == 1000
    by_column = cb.fit(
        save("e.csv", "level 0 (S),level 1 (S),level 2 (S),level 3 (S)", written.reshape(-1, 4))
    )
    by_current = cb.fit(
        save("f.csv", "level,V,I_uA", np.c_[level, 0 * level + 0.2, 0.2e6 * written])
    )
    for device in (by_column, by_current):
        assert_allclose(readings(device), expected[:, :2], rtol=2e-6)


def test_given_targets_keep_their_shifted_means(cli):
    cells = measured_cells()
    rows = np.c_[LEVELS[cells[:, 0].astype(int)], cells[:, 1]] * 1e6
    hardware = cb.fit(save("t.csv", "target (µS),read (µS)", rows)).hardware
    (tile,) = cb.program(cb.hardwired(np.ones((30, 30))), hardware).tiles
    assert set(tile.target.ravel()) == {10e-6, 200e-6}
    assert (tile.g - tile.target).mean() == pytest.approx(2e-6 * np.exp(0.5), rel=0.2)


def test_the_commands_take_a_fitted_device(levels_file, cli):
    cli(f"fit {levels_file} -o device.toml")
    cb.save_network(cb.hardwired([[1.0, 0.4, -0.7]], activation="linear"), "m.npz")
    save("x.csv", "", [[1, 0.5, -1]])
    hardware = "--hardware device.toml+22nm --set cell.time=1000"
    effects = {each["effect"] for each in cli.json(f"explain m.npz x.csv {hardware}")["causes"]}
    assert effects == {"levels", "programming error", "drift", "wire resistance"}
    cli(f"hardware {hardware} -o all.toml")
    results = [
        cli.json(f"compare m.npz x.csv {each}")["probes"]
        for each in (hardware, "--hardware all.toml")
    ]
    assert results[0] == results[1]
    cli(f"sweep m.npz x.csv {hardware} --vary time=0,1000 --chips 2 --workers 1 -o sweep")

    cli(f"fit {levels_file} -o device.toml --seed 1")
    Path("device.toml").write_text(Path("device.toml").read_text() + "[wire]\nr_row = 2\n")
    assert "may hold your work" in cli.error(f"fit {levels_file} -o device.toml")
    assert cb.read_hardware("device.toml").wire.r_row == 2


def diode_like(volts):
    return np.sinh(volts / 0.3) * np.where(volts > 0, 1 + volts**2, 1)


@pytest.fixture
def sweep_file(cli):
    """Two states, a meter's offset, and switching beyond 0.8 V."""
    volts = np.r_[0:1:101j, 1:-1:201j, -1:0:101j].round(6)
    state = np.repeat([1e-6, 8e-6, 1e-6], [101, 201, 101])
    state = np.where(np.abs(volts) > 0.8, 4e-6, state)
    rows = np.c_[np.arange(403), volts, 1e3 * (state * diode_like(volts) - 2e-10)]
    return save("iv.csv", "Item,Smu1.V[1][1],Current (mA)", rows)


def test_a_sweep_becomes_the_current_law_of_both_engines(sweep_file, engine):
    device = cb.fit(sweep_file, max_volts=0.8)
    assert device.parts["iv"].error < 0.005
    hardware = device.hardware
    assert_allclose(
        [hardware.cell.g_min, hardware.cell.g_max],
        np.array([1e-6, 8e-6]) * diode_like(0.2) / 0.2,
        rtol=0.005,
    )
    volts = np.array([[-0.7], [-0.1], [0.2], [0.6]])
    found = cb.solve([[5e-6]], volts, hardware, engine=engine).currents
    assert_allclose(found, 5e-6 * 0.2 * diode_like(volts) / diode_like(0.2), rtol=0.01)
    wired = hardware.set({"wire.r_row": 5e3, "wire.r_col": 5e3})
    layer = cb.hardwired([[1.0, -0.6], [0.3, 0.8], [0, 1]], activation="linear")
    outputs = [
        cb.compare(layer, [[1, -0.5]], wired, engine=each).circuit.outputs
        for each in (engine, "native")
    ]
    assert_allclose(*outputs, rtol=1e-5)
    with pytest.raises(cb.InputError, match=r"fitted from -0.8 to 0.8 V"):
        cb.solve([[5e-6]], [[0.9]], hardware, engine=engine)
    with pytest.raises(cb.InputError, match="resistive columns"):
        wired.set({"array.v_read": 0.5})


def test_the_fit_stops_where_the_cell_switches_and_wants_both_polarities(sweep_file):
    assert 0.7 < cb.fit(sweep_file).hardware.cell.iv_range.values.max() <= 0.82
    volts = np.linspace(0, 0.5, 30)
    save("one.csv", "V,I", np.c_[volts, 1e-6 * np.sinh(volts / 0.2)])
    with pytest.raises(cb.InputError, match="`symmetric=True`"):
        cb.fit("one.csv")
    hardware = cb.fit("one.csv", symmetric=True).hardware
    assert_allclose(
        cb.solve([[1e-5]], [[-0.4]], hardware).currents, -2e-6 * np.sinh(2) / np.sinh(1), rtol=1e-3
    )


def cycles(hardware, pulses, count, start=20e-6):
    """The readings of one cell as it goes up and down, (count, 2, pulses)."""
    array = cb.PulsedArray([[start]], hardware)
    readings = []
    for direction in np.tile(np.repeat([1, -1], pulses), count):
        array.pulse([[direction]])
        readings.append(array.g[0, 0])
    return np.reshape(readings, (count, 2, pulses))


@settings(max_examples=8)
@given(step=st.floats(0.005, 0.03), zero=st.floats(0.3, 0.7))
def test_the_fitted_cell_repeats_its_curves(step, zero, tmp_path_factory):
    source = cb.Hardware().set({"pulse.law": "soft-bounds", "pulse.step": step, "pulse.zero": zero})
    ((up, down),) = cycles(source, 60, 1)
    path = save(tmp_path_factory.mktemp("curves") / "c.csv", "LTP (S),LTD (S)", np.c_[up, down])
    fitted = cb.fit(path).hardware
    ((ours_up, _),) = cycles(fitted, 59, 1, up[0])
    assert_allclose(ours_up, up[1:], rtol=1e-3)
    array = cb.PulsedArray([[down[0]]], fitted)
    array.pulse([[-59]])
    assert array.g == pytest.approx(down[-1], rel=1e-3)


def test_many_cycles_in_one_column_give_both_noises(cli):
    keys = {
        "law": "linear",
        "fall_up": 0.3,
        "fall_down": 0.3,
        "step": 0.002,
        "step_noise": 0.5,
        "write_noise": 2,
    }
    readings = cycles(
        cb.Hardware().set({f"pulse.{key}": value for key, value in keys.items()}), 200, 12, 40e-6
    ).ravel()
    volts = np.tile(np.repeat([-1.2, 1.4], 200), 12)
    save("one.csv", "pulse,R (kohm)", np.c_[np.arange(4800), 1e-3 / readings])
    save("two.csv", "pulse,amplitude (V),G (S)", np.c_[np.arange(4800), volts, readings])
    assert "--run" in cli.error("fit one.csv -o d.toml")
    cli("fit one.csv --run 200 -o d.toml")
    for hardware in (cb.read_hardware("d.toml"), cb.fit("two.csv").hardware):
        assert hardware.pulse.step_noise == pytest.approx(0.5, rel=0.25)
        assert hardware.pulse.write_noise == pytest.approx(2, rel=0.1)


def test_scaled_curves_need_their_range(cli):
    shares = 1 - 0.95 ** np.arange(80)
    save("scaled.csv", "", np.c_[2 * shares - 1, 1 - 2 * shares])
    assert "--up and --down" in cli.error("fit scaled.csv -o d.toml")
    assert "--g-range" in cli.error("fit scaled.csv --up 1 --down 2 -o d.toml")
    assert "swapped" in cli.error("fit scaled.csv --up 2 --down 1 --g-range 4u,12u -o d.toml")
    assert "no effect" in cli.error("fit scaled.csv --up 1 --down 3 --g-range 4u,12u -o d.toml")
    cli("fit scaled.csv --up 1 --down 2 --g-range 4u,12u -o d.toml")
    array = cb.PulsedArray([[4e-6]], cb.read_hardware("d.toml"))
    array.pulse([[1]])
    assert array.g == pytest.approx(4.4e-6, rel=1e-3)


def test_update_tables_as_crosssim_saves_them(cli):
    g = [1e-4, 2e-4, 3e-4, 4e-4]
    for name, sign in (("a.txt", -1), ("b.txt", 1)):
        changes = sign * 1e-6 * np.outer([1, 2, 5], [4, 3, 2, 1][::sign])
        save(
            name,
            "1st Row = Gbins, 2nd Row = CDF Points",
            [g, [0, 0.5, 1], [], *np.sort(changes, axis=0)],
        )
    assert "each direction" in cli.error("fit a.txt -o d.toml")
    assert cli.json("fit a.txt b.txt -o d.toml")["validation"]["tables"]["rms_error"] < 1e-9
    array = cb.PulsedArray(np.full((50, 100), 2e-4), cb.read_hardware("d.toml"))
    array.pulse(np.ones((50, 100)))
    assert_allclose(np.quantile(array.g - 2e-4, [0, 0.5, 1]), [3e-6, 6e-6, 15e-6], rtol=0.04)
    Path("b.txt").write_text(Path("b.txt").read_text().rsplit("\n", 2)[0])
    assert "3 probabilities, but 2 rows" in cli.error("fit a.txt b.txt -o d.toml")


@pytest.mark.parametrize(
    ("header", "last_row", "message"),
    [
        ("level,R", [1, 9.9e37], "row 10, column 2: 9.9e+37"),
        ("level,R", [1, -5], "above 0"),
        ("level,reading", [1, 5], "has no unit"),
        ("level,G", [1, 5], "under 100 Ω"),
        ("level,R (mohm)", [1, 5], "milli or mega"),
        ("level,R_k", [1, 5], "a factor or a prefix"),
        ("level,R (x10^3 ohm)", [1, 5], "is in x10^3 ohm"),
        ("level,R", [2, 5], "'2' has 1 of the 4"),
    ],
)
def test_bad_readings_are_refused_by_their_cause(header, last_row, message, cli):
    save("bad.csv", header, [[0, 100], [1, 900]] * 4 + [last_row])
    assert message in cli.error("fit bad.csv -o d.toml")
    assert not Path("d.toml").exists()


@pytest.mark.parametrize(
    ("header", "order", "seconds"),
    [
        ("R kOhm,R kOhm after 10^4 s", [1, 2], 1e4),
        ("resistance_kohms_read,after 1 h 30 min (kohm)", [1, 2], 5400),
        ("after 5 min (kohm),written (kohm)", [2, 1], 300),
        ("R 60 s (kohm),R at 100 mV 1 s (kohm)", [2, 1], 59),
        ("R (kohm),baked (kohm),1e3 s (kohm)", [1, 1, 2], 1000),
    ],
)
def test_headers_as_people_write_them(header, order, seconds, levels_file):
    cells = measured_cells()
    save("own.csv", f"level,{header}", np.c_[cells[:, 0], 1e-3 / cells[:, order]])
    cell = cb.fit("own.csv").hardware.cell
    assert_allclose(cell.readings.values, cb.fit(levels_file).hardware.cell.readings.values, 1e-4)
    assert cell.reading_times.values.ravel().tolist() == [seconds]


@pytest.mark.parametrize("time", ["1,000 s", "10 000 s", "2x10^4 s"])
def test_an_unclear_time_is_not_guessed(time, cli):
    save("own.csv", f'level,G (S),"G after {time} (S)"', measured_cells(10))
    device = cb.fit("own.csv")
    assert not device.hardware.cell.reading_times
    assert "give the times" in device.notes[0]


def test_curves_that_were_read_at_every_fifth_pulse(cli):
    source = cb.Hardware().set({"pulse.law": "soft-bounds", "pulse.step": 0.01})
    ((up, down),) = cycles(source, 101, 1)
    rows = np.c_[np.arange(101), up, down]
    every, fifth = (
        cb.fit(save("c.csv", "pulse,LTP (S),LTD (S)", each)).hardware for each in (rows, rows[::5])
    )
    assert_allclose(fifth.pulse.up.values, every.pulse.up.values, rtol=1e-3)
    save("c.csv", "pulse,LTP (S),LTD (S)", np.r_[rows[:50], rows[50::5]])
    assert "rise evenly" in cli.error("fit c.csv -o d.toml")


def test_a_read_current_is_tied_to_its_own_voltage(cli):
    def amperes(g, volts):
        return g * np.sinh(2 * volts) / 2

    level, g, _ = measured_cells(10).T
    volts = np.linspace(-1.2, 1.2, 81)
    save("iv.csv", "Voltage mV,abs(I) (uA)", np.c_[1e3 * volts, 1e6 * amperes(5e-5, volts)])
    rows = np.c_[level, 1 + level / 5, amperes(g, 0.5), np.full(len(g), 0.5)]
    save("set.csv", "level,Set voltage (V),Read current (A)", rows[:, :3])
    assert "at which it was read" in cli.error("fit set.csv -o d.toml")
    save("read.csv", "level,Set voltage (V),Read current (A),Vread (V)", rows)
    hardware = cb.fit("read.csv", "iv.csv").hardware
    top = g[level == 3].mean()
    assert cb.solve([[hardware.cell.g_max]], [[0.2]], hardware).currents == pytest.approx(
        amperes(top, 0.2), rel=1e-3
    )
    assert "one positive read voltage" in cli.error("fit read.csv iv.csv --v-read 0.2 -o d.toml")
