"""Every spelling of a unit, and every form of a table, through every command that reads one."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb

OHMS = np.array([[10e3, 40e3], [11e3, 44e3], [12e3, 48e3], [13e3, 52e3]])
VOLTS = np.linspace(-0.5, 0.5, 21)


def plain(names, rows):
    return "\n".join(",".join(map(str, row)) for row in [names, *rows])


def with_separator(separator, decimal="."):
    return lambda names, rows: "\n".join(
        [separator.join(names)]
        + [separator.join(str(cell).replace(".", decimal) for cell in row) for row in rows]
    )


SETTINGS = "".join(f"Option {k},{'off' if k % 9 else k},\n" for k in range(300))
FORMS = {
    "plain": plain,
    "NumPy's header": lambda names, rows: "# " + plain(names, rows),
    "semicolons": with_separator(";", ","),
    "tabs": with_separator("\t"),
    "a title": lambda names, rows: "Run 7 of Tuesday\n\n" + plain(names, rows),
    "settings": lambda names, rows: SETTINGS + plain(names, rows),
    "a margin": lambda names, rows: "Title\n" + plain(["", *names], [["", *row] for row in rows]),
    "two parts": lambda names, rows: plain(names, [*rows[:1], names, *rows[1:]]),
    "B1500": lambda names, rows: (
        f"SetupTitle, Sweep\n{SETTINGS}Dimension1, 4, 4\n"
        + plain(["DataName", *names], [["DataValue", *row] for row in rows])
    ),
}


class RefusedError(Exception):
    pass


@pytest.fixture
def run(cli):
    """The JSON of a command, or its error."""

    def json_or_refusal(line):
        try:
            return cli.json(line)
        except AssertionError:
            raise RefusedError(cli.error(line)) from None

    return json_or_refusal


def write(form, spelling, columns, convert):
    names = [spelling.format(k + 1) for k in range(columns.shape[1])]
    Path("t.csv").write_text(FORMS[form](names, convert(columns).tolist()), encoding="utf-8")


def cells_by_solve(run, save):
    save(OHMS)
    np.savetxt("v.csv", np.eye(4))
    return 1 / np.array(run("solve t.csv v.csv")["currents"]), OHMS


def cells_by_fit(run, save):
    save(OHMS)
    try:
        readings = cb.fit("t.csv", kind="levels").hardware.cell.readings.values
    except cb.InputError:
        run("fit t.csv --kind levels -o d.toml")
    ohms = 1 / readings[:, 1]
    by_level = ohms[np.lexsort((ohms, -readings[:, 0]))]
    return by_level, OHMS.T.ravel()


def cells_by_measured(run, save):
    save(OHMS[:2])
    cb.save_network(cb.hardwired([[1, -1]], activation="linear"), "m.npz")
    run("parts m.npz --set cell.measured=t.csv -o parts.csv")
    return 1 / cb.read_patterns("parts.csv").values[:, -1], OHMS[:2].ravel()


def volts_by_solve(run, save):
    save(VOLTS[:, None])
    Path("g.csv").write_text("1e-4")
    return 1e4 * np.ravel(run("solve g.csv t.csv")["currents"]), VOLTS


def volts_by_fit(run, save):
    save(VOLTS[:, None])
    name, *volts = Path("t.csv").read_text(encoding="utf-8").splitlines()
    rows = np.c_[volts, VOLTS * 1e-5]
    Path("t.csv").write_text(plain([name, "I (A)"], rows), encoding="utf-8")
    run("fit t.csv --voltage 1 -o d.toml")
    return cb.read_hardware("d.toml").cell.iv_range.values.ravel(), [-0.5, 0.5]


CELL_READERS = [cells_by_solve, cells_by_fit, cells_by_measured]
VOLT_READERS = [volts_by_solve, volts_by_fit]
IN_OHMS = {
    **dict.fromkeys(["R{} (ohm)", "R{} [Ω]", "R{}_Ohms", "R{} at 100 mV (\u2126)"], 1),
    **dict.fromkeys(["R{} (kΩ)", "R{}（kΩ）", "R{} (㏀)", "R{} (KOHM)", "R{} (k ohm)"], 1e3),
    **dict.fromkeys(["R{} kohm measured", "R{} / kOhm", "R{} in kiloohms", "R{}..kohm."], 1e3),
    **dict.fromkeys(["R{} (MΩ)", "R{}_megohm", "R{}_min [MOhm]"], 1e6),
}
IN_SIEMENS = {
    **dict.fromkeys(["G{} (uS)", "G{} (\u00b5S)", "G{}_\u03bcS", "G{} (US)"], 1e-6),
    "G{} (S)": 1,
    "G{}_p (S)": 1,
    "G{}": 1,
    "G{} [mS]": 1e-3,
    "G{} nanosiemens": 1e-9,
}
IN_VOLTS = {
    **dict.fromkeys(["V{}", "V{} (V)", "V{}_p", "Bias {} [volts]", "x{}0"], 1),
    **dict.fromkeys(["V{} (mV)", "V{}（mV）", "V{} mV set", "U{}/mV", "V{} in millivolts"], 1e-3),
}
UNCLEAR_CELLS = [
    *("R{}_k", "R{} (k)", "R{} (x10^3 ohm)", "R{} (10³ Ω)", "R{} (1000 ohm)", "R{} x1000 (ohm)"),
    *("R{} (mohm)", "R{} (kohm/sq)", "R{} (ohm cm)", "R{} (kilohm)", "Rkohm{}", "R{}/1000"),
    *(
        "G{} (1e-6 S)",
        "G{} (us)",
        "G{} MS",
        "G{}_u",
        "GuS{}",
        "G{} uS/cm",
        "G{} (a.u.)",
        "G{} (pF)",
    ),
]
UNCLEAR_CELLS += [
    "G{}_micro_siemens",
    "G{}_u_S",
    "R{} kilo (ohm)",
    "R{} kΩ (Ω)",
    "G{}_us",
    "G{} umho",
]
UNCLEAR_CELLS += ["R{} (1000)", "G{} E-6", "R{} кОм", "G{} (%)", "G{}/G0", "log10(R{}) (ohm)"]
UNCLEAR_VOLTS = [
    "V{}_milli_V",
    "V{}_kV",
    "V{}_mVdc",
    "V{} мВ",
    "V{} (MV)",
    "V{}_m",
    "V{} (mVpp)",
    "VmV{}",
    "V{} (1e-3 V)",
    "V{} (V) ×10⁻³",
]


def converter(spelling):
    if spelling in IN_SIEMENS:
        return lambda ohms: 1 / ohms / IN_SIEMENS[spelling]
    return lambda values: values / (IN_OHMS | IN_VOLTS).get(spelling, 1)


def each_with(readers, spellings):
    return [(reader, spelling) for reader in readers for spelling in spellings]


@pytest.mark.parametrize(
    ("read", "spelling"),
    each_with(CELL_READERS, IN_OHMS | IN_SIEMENS) + each_with(VOLT_READERS, IN_VOLTS),
)
def test_a_unit_is_applied(run, read, spelling):
    found, right = read(run, lambda values: write("plain", spelling, values, converter(spelling)))
    assert_allclose(found, right, rtol=1e-6, atol=1e-15)


@pytest.mark.parametrize(
    ("read", "spelling"),
    each_with(CELL_READERS, UNCLEAR_CELLS) + each_with(VOLT_READERS, UNCLEAR_VOLTS),
)
def test_an_unclear_unit_is_refused_by_its_name(run, read, spelling):
    with pytest.raises(RefusedError, match=re.escape(spelling.format(1)) + ".*brackets"):
        read(run, lambda values: write("plain", spelling, values, converter(spelling)))


@pytest.mark.parametrize("spelling", [*IN_OHMS, *UNCLEAR_CELLS])
def test_a_boards_list_has_the_same_units(cli, spelling):
    rows = [["R1", 47e3 / IN_OHMS.get(spelling, 1)]]
    Path("t.csv").write_text(plain(["part", spelling.format("")], rows), encoding="utf-8")
    if spelling in IN_OHMS:
        assert cb.read_resistors("t.csv") == {"R1": 47e3}
    else:
        with pytest.raises(cb.InputError, match="unit"):
            cb.read_resistors("t.csv")


def cells_by_train(run, save):
    save(OHMS)
    np.savetxt("y.csv", OHMS / 1e3)
    run("train olam t.csv y.csv -o m.npz")
    probes = run("compare m.npz t.csv --engine native")["probes"]
    return [probe["ideal"] for probe in probes], OHMS / 1e3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("read", [*CELL_READERS, cells_by_train])
def test_a_form_of_table_is_read(run, read, form):
    found, right = read(run, lambda values: write(form, "R{} (kΩ)", values, lambda x: x / 1e3))
    assert_allclose(found, right, rtol=1e-6)


@pytest.mark.parametrize(
    ("title", "factor"),
    [
        ("Inputs in mV", 1e-3),
        ("Inputs (mV) of run 7", 1e-3),
        ("Inputs (mV) 2024-05-01", 1e-3),
        ("Step (V): 10", 1),
        ("Step (mV): 10", None),
        ("Inputs (MV)", None),
        ("Values x 1e-3", None),
        ("Scale: 1e-3", None),
        ("Read at 100 mV", 1),
        ("Ohm's law, in a nutshell", 1),
        ("Display: mV", None),
        ("Inputs (x10^-3 V)", None),
        ("A in mV and B in V", None),
    ],
)
def test_a_title_gives_a_unit_only_if_it_is_clear(cli, title, factor):
    Path("g.csv").write_text("1e-4\n0")
    Path("v.csv").write_text(f"# {title}\nV1,V2\n2,3")
    if factor:
        assert cli.json("solve g.csv v.csv")["currents"] == [[pytest.approx(2e-4 * factor)]]
    else:
        assert "one unit in brackets" in cli.error("solve g.csv v.csv")


@given(
    st.sampled_from(["R", "R_lo", "Cell 1 HRS", "R at 0.1 V", "R after 1e3 s"]),
    st.sampled_from([" ({})", "[{}]", "_{}", " / {}", " in {}", "（{}）", ", {}"]),
    st.sampled_from([("", 1), ("k", 1e3), ("K", 1e3), ("kilo", 1e3), ("M", 1e6), ("Mega", 1e6)]),
    st.sampled_from(["Ω", "\u2126", "ohm", "Ohms", "OHM"]),
)
def test_any_name_mark_prefix_and_symbol_go_together(tmp_path_factory, name, mark, prefix, symbol):
    path = tmp_path_factory.getbasetemp() / "named.csv"
    header = f"level;{name}{mark.format(prefix[0] + symbol)}\n"
    path.write_text(header + "0;20\n1;40\n" * 4, encoding="utf-8")
    assert cb.fit(path).hardware.cell.g_max == pytest.approx(1 / (20 * prefix[1]))


@pytest.mark.parametrize(
    "text",
    [
        "R_k,BL1\nWL1,10",
        "a (uS),b (uS)\nmS,mS\n10,10",
        "# a (uS),b (uS)\n10,10\n# a (mS),b (mS)\n10,10",
        "a,unit\n10,uS\n10,mS",
    ],
)
def test_units_that_disagree_or_hide_in_a_corner_are_refused(cli, text):
    Path("g.csv").write_text(text)
    Path("v.csv").write_text("1")
    assert re.match(
        r"crossbar: g.csv.*(one unit|not a finite number)", cli.error("solve g.csv v.csv")
    )
