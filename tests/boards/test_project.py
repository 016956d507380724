"""The schematic, checked without KiCad."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
import pytest
from drawn_boards import SUPPLIES, board_for, named_board, with_type_name
from kicad_files import connections, parse, place
from random_cases import random_case

import crossbar as cb
from crossbar.boards.board import Role
from crossbar.boards.kicad.geometry import GRID_MM
from crossbar.boards.kicad.items import NoConnect, Text, Wire
from crossbar.boards.kicad.project import project_files
from crossbar.boards.kicad.sheet import draw_sheet
from crossbar.boards.neurons import resistor
from crossbar.errors import InputError


@cache
def varied_boards():
    """Those of some random networks that can be built, and some that chance might miss."""
    boards = [named_board("relu on +9-5"), named_board("perceptron on 24")]
    boards.append(with_type_name(named_board("xor on 12"), "MW" * 16))
    for seed in range(22):
        with suppress(InputError):
            supply = list(SUPPLIES)[seed % len(SUPPLIES)]
            boards.append(board_for(random_case(seed).network, supply))
    return boards


def schematic_of(board):
    return parse(project_files(board)["board.kicad_sch"])


def test_the_varied_boards_have_every_role():
    roles = {each.role for board in varied_boards() for each in board.components}
    assert roles == set(get_args(Role))


def test_the_wires_and_labels_make_the_boards_nets():
    for board in varied_boards():
        names = {
            frozenset((part.reference, part.pin_numbers[pin]) for part, pin in pins): net
            for net, pins in board.nets.items()
        }
        drawn = connections(schematic_of(board))
        assert Counter(pins for pins, _ in drawn) == Counter(list(names))
        for pins, given in drawn:
            assert given <= {names[pins]}
            assert given or names[pins] not in board.ports


def test_nothing_overlaps_or_leaves_the_frame():
    for board in varied_boards():
        sheet = draw_sheet(board)
        owners = [(index, item) for index, item in enumerate(sheet.items) for _ in item.boxes]
        index = np.array([index for index, _ in owners])
        is_wire = np.array([isinstance(item, Wire | NoConnect) for _, item in owners])
        left, top, right, bottom = np.array([box for item in sheet.items for box in item.boxes]).T
        touch = (left[:, None] < right) & (top[:, None] < bottom)
        overlap = touch & touch.T & (index[:, None] != index) & ~(is_wire[:, None] & is_wire)
        assert [(owners[a][1], owners[b][1]) for a, b in np.argwhere(overlap)[:1]] == []

        paper = sheet.paper
        assert min(left.min(), top.min()) * GRID_MM > 12
        assert right.max() * GRID_MM < paper.width_mm - 12
        assert bottom.max() * GRID_MM < paper.height_mm - 12
        assert not np.any((right > paper.title_block.left) & (bottom > paper.title_block.top))


def test_wires_are_level_or_upright_on_the_grid_and_never_doubled():
    wires = schematic_of(named_board("continuous bam on 12")).all("wire")
    ends = [tuple(map(place, wire.one("pts").all("xy"))) for wire in wires]
    assert len(set(ends)) == len(ends)
    for start, end in ends:
        assert (start.real == end.real) != (start.imag == end.imag)
        assert {value % 1270 for value in (start.real, start.imag, end.real, end.imag)} == {0}


def test_each_part_has_its_value_and_footprint_and_a_resistor_its_tolerance():
    board = named_board("perceptron on 24")
    symbols = [each.properties for each in schematic_of(board).all("symbol")]
    parts = [fields for fields in symbols if not fields["Reference"].startswith("#")]
    assert {fields["Reference"] for fields in parts} == set(board.packages)
    for fields in parts:
        component = board.packages[fields["Reference"]][0]
        assert fields["Value"] == component.value_text
        assert fields["Footprint"] == component.package.footprint
        assert fields.get("Tolerance") == ("5%" if component.package.prefix == "R" else None)


def test_the_files_are_repeatable_and_hold_no_names_of_the_users():
    def files(first, second):
        fields = [cb.Field(first, 2), cb.Field(second, 1, cb.activation("sign"))]
        network = cb.Network(fields, [cb.Connection(first, second, [[1, -1]])])
        return project_files(board_for(network, "±6"))

    plain = files("x", "y")
    assert files("sensors", "verdict") == plain
    identifiers = re.findall(r'\(uuid "(.*?)"', plain["board.kicad_sch"])
    assert len(set(identifiers)) == len(identifiers) > 100


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("perceptron on 24", ["VDD = 18 V", "AGND is an output at 12 V", "pulse CLEAR high."]),
        ("continuous bam on 12", ["VEE = 0 V", "hold LOAD high and each PROBE pin"]),
    ],
)
def test_the_notes_give_the_supplies_and_how_to_load_a_probe(name, phrases):
    items = draw_sheet(named_board(name)).items
    words = " ".join(item.text for item in items if isinstance(item, Text))
    assert [phrase for phrase in phrases if phrase not in words] == []


def test_a_part_that_has_no_place_is_an_error():
    board = named_board("perceptron on 24")
    stray = replace(resistor(1e3, "AGND", "F2_1_LINE", "ballast"), neuron="F2_1", reference="R99")
    with pytest.raises(ValueError, match=r"R99 \(ballast\) is drawn 0 times"):
        project_files(replace(board, components=(*board.components, stray)))
