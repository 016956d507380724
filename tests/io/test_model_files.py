"""A model file is data: what is read from it, and what is refused."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossbar as cb
from crossbar.io.spice import includes
from crossbar.io.spice.subcircuit import read_subcircuit

DIVIDER = """\
* A divider, 25 °C
.param top=3k
.SUBCKT Half/NS a b
R1 a b {top}
R2 b 0 1k
C1 b 0 1u
.ENDS Half/NS
"""
LINES = (".subckt x_half_ns a b", "r1 a b {top}", "r2 b 0 1k", "c1 b 0 1u", ".ends")


def read(folder, text, section=None, name=None, **others):
    for file, content in {"part": text, **others}.items():
        data = content if isinstance(content, bytes) else content.encode()
        (Path(folder) / f"{file}.lib").write_bytes(data)
    return read_subcircuit(Path(folder) / "part.lib", section, name, "x")


def inside(line):
    """A file whose third line is this one, in a subcircuit."""
    return f".subckt part a b\nR1 a b 1\n{line}\n.ends\n"


@pytest.mark.parametrize(
    "data",
    [
        DIVIDER,
        DIVIDER.replace("\n", "\r\n").encode("cp1252") + b".END\r\n\x1a",
        DIVIDER.replace("\n", "\r"),
        DIVIDER.replace("1u", "1µ").encode("cp1252"),
        DIVIDER.encode("utf-8-sig"),
        DIVIDER.encode("utf-16"),
        DIVIDER.replace("R2 b 0 1k", "  R2\tb ; to ground\n* between\n\n+ 0 $ more\n +1k // end"),
        "Resistive divider, rev. A\n" + DIVIDER,
        DIVIDER.replace(".ENDS Half/NS", ".ENDS* the next part follows"),
        DIVIDER.replace(".param", ".params") + ".ends\n",
        DIVIDER + "V1 in 0 1\nX1 in out Half/NS\n.options acct\n.tran 1 2\n.probe\n",
        ".subckt damaged a\n.ends\nR1 a 0 1\n.ends\n" + DIVIDER,
        ".subckt unclosed a\n.param top=1\n"
        + DIVIDER.replace(".param top=3k", "")
        + ".param top=3k",
        "*" + "#" * 40 + "\n*$\n" + DIVIDER + ".model unused d\n.subckt other\n.ends\n",
    ],
)
def test_files_as_vendors_save_them(data, tmp_path):
    part = read(tmp_path, data, name="HALF/ns")
    assert (part.lines, part.shared) == (LINES, {".param top": (".param top=3k",)})
    assert part.pins == ("a", "b")


FORBIDDEN = [
    ".control",
    "  .CoNtRoL",
    "\t.controls",
    ".endc",
    ".osdi device.osdi",
    ".pre_osdi device.osdi",
    ".hdl device.va",
    ".incpslt other.lib",
    ".csparam a=1",
    ".tran 1 2",
    ".save all",
    ".global vdd",
    ".cont\n+ rol",
    ".options measoutfile=out.txt",
    ".option reltol=1e-3\n+ rawfile = out.raw",
    ".options scale=`date`",
    '.model m filesource(file="data.txt")',
    ".model m\n* between\n+ D_PROCESS (process_file=program)",
    ".model m d_cosim simulation=library",
    ".model m table2d",
    ".model m numos",
    "V1 a b PWL FILE data.txt",
    "M1 a b a b m ic.file=state",
    ".include $HOME/other.lib",
    ".include ~/other.lib",
]
UNUSABLE = [
    "N1 a b compiled",
    "U1 inv a b a b timing io",
    "A1 a b 0 0 0 0 b 0 OTA G=1m",
    "pre_osdi device.osdi",
    ".model m adc_bridge",
    ".model m {kind}",
    '.param kind="text"',
    "R2 a b 1 \\\\",
    "R2 a b `date`",
    "R2 a b\x07 1",
    "X1 a b part",
    "X1 a b missing",
]


@pytest.mark.parametrize("line", FORBIDDEN + UNUSABLE)
def test_what_is_not_data_is_refused_by_file_and_line(line, tmp_path):
    with pytest.raises(cb.InputError, match=r"part\.lib, line 3: "):
        read(tmp_path, inside(line))
    with pytest.raises(cb.InputError, match=r"inner\.lib, line 3: "):
        read(tmp_path, ".inc 'middle.lib'", middle=".lib inner.lib", inner=inside(line))


@pytest.mark.parametrize(
    "place", ["{}", ".end\n{}", "\x1a\n{}", ".subckt unused a\n{}\n.ends", ".lib ff\n{}\n.endl"]
)
def test_a_control_block_is_refused_where_it_would_not_be_used_too(place, tmp_path):
    with pytest.raises(cb.InputError, match=r"\.control block runs commands"):
        read(tmp_path, DIVIDER + place.format(".control\necho hello\n.endc"), name="half/ns")


COMMANDS_IN_COMMENTS = ["*# echo hello", "  *#echo hello", "*ng_script"]


@pytest.mark.parametrize("line", COMMANDS_IN_COMMENTS)
def test_a_comment_that_ngspice_would_run_never_reaches_it(line, tmp_path):
    text = f"{line}\n" + DIVIDER.replace("R2 b 0", f"{line}\nR2 b\n{line}\n+ 0")
    assert read(tmp_path, text).lines == LINES


def test_an_unused_digital_part_does_not_spoil_a_library(tmp_path):
    assert read(tmp_path, DIVIDER + inside("U1 inv a b"), name="half/ns").lines == LINES


KIT = """\
.lib tt
.param shift=0
.include "devices.lib"
.endl tt
.lib ff
.param shift = -0.1
.lib 'part.lib' common
.endl
.lib common
.include devices.lib
.endl
"""
DEVICES = """\
.option scale=1u reltol=1e-3
.param base = 0.5 vth = {base + shift}, unused = 'base == 2'
.func twice(x) {2*x}
.model nch.1 nmos vto={vth} lmax=1u
.model nch.2 nmos vto={twice(vth)} lmin=1u
.model pch pmos
.subckt fet d g s b w=1
M1 d g s b nch w={w}
.ends
"""


def test_only_what_a_subcircuit_needs_is_kept_from_a_corner(tmp_path):
    part = read(tmp_path, KIT, "FF", devices=DEVICES)
    assert [line for lines in part.shared.values() for line in lines] == [
        ".param shift = -0.1",
        ".param base = 0.5",
        ".param vth = {base + shift}",
        ".func twice(x) {2*x}",
        ".model nch.1 nmos vto={vth} lmax=1u",
        ".model nch.2 nmos vto={twice(vth)} lmin=1u",
    ]
    assert (part.options, part.parameters) == ({"scale": "1u"}, {"w"})
    assert part != read(tmp_path, KIT, "tt")


@pytest.mark.parametrize(
    ("text", "section", "name", "message"),
    [
        (KIT, None, None, "choose a section from tt, ff, common"),
        (KIT, "ss", None, "has no section ss"),
        (DIVIDER, "tt", None, "has no .lib sections"),
        (DIVIDER, None, "half", "has no subcircuit 'half'.*half/ns"),
        (DIVIDER + inside(""), None, None, "defines 2 subcircuits"),
        ("", None, None, "defines no subcircuit"),
        (inside(".ends\nR2 a b 1"), None, None, "line 5: this .ends has no .subckt, so part"),
        (".if (1)\n" + DIVIDER + ".endif", None, None, "line 1: .if .* belongs in a .subckt"),
        (".subckt open a\nR1 a 0 1", None, None, "line 1: this .subckt has no .ends"),
        ("+ 1k", None, None, "line 1: this \\+ continues no line"),
        (".include part.lib", None, None, "line 1: part.lib would include itself"),
        (".include gone.lib", None, None, "line 1: .*gone.lib: No such file"),
        (".include .", None, None, "not a plain file"),
        (b"\x00\x01\x02binary", None, None, "not text"),
    ],
)
def test_mistakes_are_named(text, section, name, message, tmp_path):
    with pytest.raises(cb.InputError, match=message):
        read(tmp_path, text, section, name)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(cb.InputError, match="not a plain file"):
        read(tmp_path, ".include pipe")


def test_limits_on_size_and_nesting(tmp_path, monkeypatch):
    deep = {f"f{level}": f".include f{level + 1}.lib" for level in range(30)}
    with pytest.raises(cb.InputError, match="20 levels of includes"):
        read(tmp_path, ".include f0.lib", **deep)
    doubling = {f"f{level}": f".include f{level + 1}.lib\n" * 2 for level in range(15)}
    with pytest.raises(cb.InputError, match="5000 includes"):
        read(tmp_path, ".include f0.lib", **doubling, f15="")
    tree = "".join(f".subckt s{n} a\nX1 a s{n + 1}\nX2 a s{n + 1}\n.ends\n" for n in range(25))
    with pytest.raises(cb.InputError, match="over 100,000 elements"):
        read(tmp_path, tree + ".subckt s25 a\nR1 a 0 1\n.ends")
    with pytest.raises(cb.InputError, match="over 100,000 elements"):
        read(tmp_path, inside(tree + ".subckt s25 a\nR1 a 0 1\n.ends\nX1 a s0"))
    monkeypatch.setattr(includes, "MAX_BYTES", len(DIVIDER) + 10)
    with pytest.raises(cb.InputError, match="MiB at most"):
        read(tmp_path, ".include a.lib\n", a=DIVIDER)


SPACES = st.text(" \t", min_size=1, max_size=3)
BREAKS = st.sampled_from(["\n+", "\r\n+ ", " ; a note\n  + ", "\n* a note\n\n+"])


@given(st.data())
def test_spacing_case_and_continuation_change_nothing(data):
    text = re.sub(" ", lambda _: data.draw(SPACES | BREAKS), DIVIDER.partition("\n")[2])
    text = "".join(data.draw(st.sampled_from([each.lower(), each.upper()])) for each in text)
    with TemporaryDirectory() as folder:
        assert read(folder, text).lines == LINES


PIECES = [*FORBIDDEN, *UNUSABLE, ".subckt s a", ".ends", ".end", "R3 a b 1", ".param", ".model"]
PIECES += ["I1 a b tbl(0 0 1 1)", "B1 a b v=table(", "1,2,3)", " noiseless", "L1 a b 1 Rser=", "1"]
PIECES += [
    *COMMANDS_IN_COMMENTS,
    "x",
    "+",
    "*",
    "#",
    ";",
    "$",
    "(",
    "=",
    "'",
    " ",
    "\x0b",
    "\x0c",
    "\x1a",
    "\x85",
    "\u2028",
]
PIECES += ["\n", "\r"] * 10


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6))
def test_any_text_is_refused_or_gives_only_plain_lines(pieces):
    with TemporaryDirectory() as folder:
        try:
            part = read(folder, inside("".join(pieces)), name="part")
        except cb.InputError:
            return
    for line in "\n".join(part.lines).splitlines():
        assert re.fullmatch(r"(\.subckt |\.ends$|\.param|\.model |[a-mo-tv-z])[ -~]*", line)
        assert not re.search(r"[`\"$\\]|\bfile\b ?=|^\.model \S+ (filesource|d_|numos)", line)
