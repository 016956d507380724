"""The schematic, checked by KiCad itself. These tests are collected only with --kicad."""

import json
import os
import re
import subprocess
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from drawn_boards import NAMES, named_board
from kicad_files import parse

from crossbar.boards import catalogue
from crossbar.boards.kicad.project import project_files
from crossbar.boards.netlist import Sample, board_lines

FOOTPRINTS = Path(os.environ.get("KICAD9_FOOTPRINT_DIR", "/usr/share/kicad/footprints"))
SVG = "{http://www.w3.org/2000/svg}"
SCALES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3}
DUAL_AMPLIFIER = {
    "A": {"out": 1, "minus": 2, "plus": 3, "vee": 4, "vcc": 8},
    "B": {"plus": 5, "minus": 6, "out": 7, "vee": 4, "vcc": 8},
}
DIP_14 = {"vee": 7, "vcc": 14}
DATA_SHEETS = {
    "opamp": ("LM358", DUAL_AMPLIFIER),
    "comparator": ("LM393", DUAL_AMPLIFIER),
    "flipflop": (
        "CD4013B",
        {
            "A": {"q": 1, "not_q": 2, "clock": 3, "reset": 4, "d": 5, "set": 6} | DIP_14,
            "B": {"set": 8, "d": 9, "reset": 10, "clock": 11, "not_q": 12, "q": 13} | DIP_14,
        },
    ),
    "analog_switch": (
        "CD4066B",
        {
            "A": {"a": 1, "b": 2, "control": 13} | DIP_14,
            "B": {"b": 3, "a": 4, "control": 5} | DIP_14,
            "C": {"a": 8, "b": 9, "control": 6} | DIP_14,
            "D": {"b": 10, "a": 11, "control": 12} | DIP_14,
        },
    ),
}
"""For each subcircuit, its type and the pin numbers of each of its sections."""


@pytest.fixture
def kicad(tmp_path):
    """Runs `kicad-cli sch` on a board's project, as a new user would, and gives what it wrote."""

    def run(files, command, output="output"):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        line = ["kicad-cli", "sch", *command.split(), "--output", "output", "board.kicad_sch"]
        settings = os.environ | {"KICAD_CONFIG_HOME": str(tmp_path / "settings")}
        subprocess.run(line, cwd=tmp_path, env=settings, check=True, timeout=300)
        return (tmp_path / output).read_text(encoding="utf-8")

    return run


def violations(kicad, files):
    report = json.loads(kicad(files, "erc --severity-all --format json"))
    return [each for sheet in report["sheets"] for each in sheet["violations"]]


def number(text, mega):
    digits, prefix = re.fullmatch(r"([\d.]+)(\D*)", text).groups()
    return float(digits) * (SCALES | {mega: 1e6})[prefix]


def read_spice(text):
    """The values by their references, and the pins of each net by its name."""
    orders = {name: pins.split() for name, pins in re.findall(r"(?m)^\.subckt (\w+) (.*)", text)}
    values = {}
    nets = defaultdict(set)
    for reference, purpose, names in re.findall(r"(?m)^\* (J\d+), (\w+): (.*)", text):
        values[reference] = purpose
        for pin, net in enumerate(names.split(), 1):
            nets[net].add((reference, pin))
    assert set(nets) == set(orders["board"])
    for line in text.split(".subckt board ")[1].splitlines()[1:]:
        if not line or line[0] in "*.":
            continue
        reference, *nodes, value = line.split()
        if reference[0] == "X":
            reference, section = re.fullmatch(r"X(U\d+)([A-D])", reference).groups()
            values[reference], sections = DATA_SHEETS[value]
            pins = [sections[section][name] for name in orders[value][: len(nodes)]]
        elif reference[0] == "D":
            values[reference] = value.removeprefix("board_")
            # SPICE gives the anode first, and pad 1 of a diode's footprint is its cathode.
            pins = [2, 1]
        else:
            values[reference] = pytest.approx(number(value, "Meg"), rel=1e-9, abs=0)
            pins = [1, 2]
        for net, pin in zip(nodes, pins, strict=True):
            nets[net].add((reference, pin))
    return values, nets


def read_kicad(text):
    """The same, of KiCad's netlist."""
    netlist = parse(text)
    values = {}
    for part in netlist.one("components").all("comp"):
        reference = part.word("ref")
        value = part.word("value")
        values[reference] = number(value, "M") if reference[0] in "RC" else value
    nets = {
        net.word("name").removeprefix("/"): {
            (node.word("ref"), int(node.word("pin"))) for node in net.all("node")
        }
        for net in netlist.one("nets").all("net")
    }
    return values, nets


def corners(path):
    return np.array(re.findall(r"-?\d+\.\d+", path.get("d")), float).reshape(-1, 2)


def read_plot(text):
    """Each text's words and box, and the ends of all other straight strokes, in millimetres."""
    root = ElementTree.fromstring(text)
    texts = set()
    for group in root.iter(f"{SVG}g"):
        if group.get("class") == "stroked-text":
            points = np.vstack([corners(path) for path in group.iter(f"{SVG}path")])
            texts.add((group.findtext(f"{SVG}desc"), *points.min(axis=0), *points.max(axis=0)))
            group.clear()
    lines = [corners(path) for path in root.iter(f"{SVG}path") if "A" not in path.get("d")]
    strokes = np.array([ends for line in lines for ends in pairwise(line)])
    return [each[0] for each in texts], np.array([each[1:] for each in texts]), strokes


def crosses(strokes, low, high):
    """Whether any of the strokes passes through a box."""
    near = strokes[np.all((strokes.min(axis=1) < high) & (strokes.max(axis=1) > low), axis=1)]
    along = np.linspace(near[:, 0], near[:, 1], 200)
    return np.all((along > low) & (along < high), axis=2).any()


@pytest.mark.parametrize("name", NAMES)
def test_the_rule_check_finds_no_error_and_no_warning(kicad, name):
    assert violations(kicad, project_files(named_board(name))) == []


def test_the_rule_check_would_find_an_open_pin(kicad):
    files = project_files(named_board("perceptron on ±6"))
    files["board.kicad_sch"] = re.sub(r"\(no_connect .*", "", files["board.kicad_sch"])
    assert "pin_not_connected" in {each["type"] for each in violations(kicad, files)}


@pytest.mark.parametrize("name", NAMES)
def test_kicads_netlist_has_the_connections_and_values_of_the_spice_netlist(kicad, name):
    board = named_board(name)
    spice_values, spice_nets = read_spice("\n".join(board_lines(board, Sample())))
    values, nets = read_kicad(kicad(project_files(board), "export netlist"))
    assert values == spice_values
    assert sorted(map(sorted, nets.values())) == sorted(map(sorted, spice_nets.values()))
    named = {net for net in nets if not net.startswith(("Net-(", "unconnected-("))}
    assert named >= set(board.ports)
    assert {net: nets[net] for net in named} == {net: spice_nets[net] for net in named}


# The plot of the 35 letters' neurons would take most of a minute to read.
@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("letters")])
def test_no_text_touches_another_or_a_line_as_kicad_plots_them(kicad, name):
    command = "export svg --exclude-drawing-sheet --no-background-color"
    plot = kicad(project_files(named_board(name)), command, "output/board.svg")
    words, boxes, strokes = read_plot(plot)
    assert "AGND" in words
    lows = boxes[:, :2] - 0.1
    highs = boxes[:, 2:] + 0.1
    touching = [
        (text, low)
        for text, low, high in zip(words, lows, highs, strict=True)
        if np.all((lows < high) & (highs > low), axis=1).sum() > 1 or crosses(strokes, low, high)
    ]
    assert touching == []


def test_every_footprint_exists_and_has_a_pad_for_each_pin():
    packages = [each for each in vars(catalogue).values() if isinstance(each, catalogue.Package)]
    assert catalogue.SWITCH in packages
    packages += [catalogue.header(pins) for pins in range(2, catalogue.LONGEST_HEADER + 1)]
    for package in packages:
        library, name = package.footprint.split(":")
        text = (FOOTPRINTS / f"{library}.pretty" / f"{name}.kicad_mod").read_text(encoding="utf-8")
        pads = [int(pad[1]) for pad in parse(text).all("pad")]
        pins = [pin for unit in (*package.sections, package.power) for pin in unit.values()]
        assert sorted(pads) == sorted(pins)
