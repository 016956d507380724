"""LTspice's spellings mean in ngspice what they mean in LTspice."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.engines.ngspice.decks import deck
from crossbar.engines.ngspice.session import Session
from crossbar.io.spice.subcircuit import read_subcircuit

VOLTS = np.arange(-4, 4.1, 0.5)


@pytest.fixture(scope="module", params=[None, "ltpsa"])
def session(request):
    with Session(30, request.param) as running:
        yield running


def read(body):
    with TemporaryDirectory() as folder:
        path = Path(folder, "part.lib")
        path.write_text(f".subckt part a b\n{body}\n.ends\n")
        return read_subcircuit(path, None, None, "x")


def amperes(body, session):
    """The current through a part with each of `VOLTS` across it."""
    bench = ["Vin a 0 0", "Vsense b 0 0", "X1 a b x_part", ".dc Vin -4 4.5 0.5"]
    session.load(deck(read(body).lines, bench, [".options reltol=1e-8"]))
    session.run()
    return session.sample(["vsense#branch"], VOLTS)[:, 0]


@pytest.mark.parametrize(
    "body",
    [
        "I1 a b TBL(-1 0 1V 2m 3 2.5mA)",
        "I1 a b table=(-1,0, 1,2m, 3,2.5m)",
        ".param top=1m\nG1 a b a b table(-1 0 1 { 2*top } 3 2.5m)",
        "G1 a b (a,b) tbl=(-1,0 1,2m 3,2.5m)",
        "E1 c b a b table=(-1 0 1 2 3 2.5)\nG1 a b c b 1m",
        "B1 a b I=1m*table(v(a,b), -1,0, 1,2, 3,2.5)",
        "B1 a b I=tbl(tbl(v(a,b), -5,-10, 5,10), -2,0, 2,2m, 6,2.5m)",
        "G1 a b TABLE {v(a,b)} = (-1,0) (1,2m) (3,2.5m)\nR1 a b 1e12",
    ],
)
def test_a_table_is_straight_lines_with_level_ends(body, session):
    expected = np.interp(VOLTS, [-1, 1, 3], [0, 2e-3, 2.5e-3])
    is_pspices = "TABLE {" in body  # left to ngspice, which rounds its corners
    inside = ~np.isin(VOLTS, [-1, 1, 3]) if is_pspices else slice(None)
    assert_allclose(amperes(body, session)[inside], expected[inside], atol=1e-9)


@settings(max_examples=20)
@given(points=st.dictionaries(st.integers(-6, 6), st.integers(-9, 9), min_size=1, max_size=6))
def test_any_table_is_numpys_interpolation(points, session):
    xs = sorted(points)
    body = f"I1 a b tbl({' '.join(f'{x} {points[x]}' for x in xs)})"
    assert_allclose(amperes(body, session), np.interp(VOLTS, xs, [*map(points.get, xs)]), atol=1e-9)


@pytest.mark.parametrize(
    ("body", "ohms"),
    [
        ("R1 a b 1k noiseless", 1e3),
        ("S1 a b a b on\n.model on SW(Ron=50 Roff=1g Vt=-9 noiseless)", 50),
        ("R1 a b 1k\nD1 b b d1\n.model d1 D(Is=1n Iave=1 Vpk=50 mfg=Nobody type=silicon)", 1e3),
        ("G1 a b POLY 1 a b 0 0.25", 4),
        ("L1 a b 1u Rser=20", 20),
        ("L1 a b 1u Rser=20 Rpar=20 Cpar=1p", 10),
        ("B1 a b I=v(a,b)/2 Rpar=2 Cpar=1n", 1),
        ("V1 a b 0 Rser={2*10}", 20),
        ("C1 a b 1p Rpar=2k", 2e3),
        ("C1 a b 1p Rpar=0\nR1 a b 5", 5),
    ],
)
def test_annotations_change_nothing_and_parasitics_are_resistors(body, ohms, session):
    assert_allclose(amperes(body, session), VOLTS / ohms, atol=1e-12)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("I1 a b tbl(0 0 1)", "pairs of values"),
        ("I1 a b tbl(1k 0 999 1)", "must rise"),
        ("B1 a b I=table(v(a), 0, 0", "closing bracket"),
        ("B1 a b I=" + "tbl(" * 20 + "v(a)" + ",0,0,1,1,2,2)" * 20, "too long"),
        ("I1 a b tbl(0 0 1 `date`)", "character '`' is not allowed"),
    ],
)
def test_a_bad_table_is_refused_by_its_line(body, message):
    with pytest.raises(cb.InputError, match=f"line 2: .*{message}"):
        read(body)
