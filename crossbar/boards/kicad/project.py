"""The files of a board's KiCad project."""

import json

from crossbar.boards.board import Board
from crossbar.boards.kicad.library import symbol_text
from crossbar.boards.kicad.schematic import PROJECT, schematic_text, symbols_on
from crossbar.boards.kicad.sheet import draw_sheet
from crossbar.boards.kicad.syntax import LIBRARY, file_text, nested

_STANDARD_FOOTPRINTS = "${KICAD8_FOOTPRINT_DIR}"
"""Later versions of KiCad take this for their own folder."""


def project_files(board: Board) -> dict[str, str]:
    """The text of each file by its name. The same board always gives the same text.

    They belong in one folder. `board.kicad_pro` is the one to open, and `board.kicad_sch` is the
    schematic, which has its own copy of every symbol.
    """
    sheet = draw_sheet(board)
    settings = {"meta": {"filename": f"{PROJECT}.kicad_pro", "version": 1}}
    symbols = f"{LIBRARY}.kicad_sym"
    footprints = sorted({each.package.footprint.split(":")[0] for each in board.components})
    return {
        f"{PROJECT}.kicad_pro": json.dumps(settings, indent=2) + "\n",
        f"{PROJECT}.kicad_sch": schematic_text(board, sheet),
        symbols: file_text("kicad_symbol_lib", map(symbol_text, symbols_on(sheet))),
        "sym-lib-table": _table("sym_lib_table", {LIBRARY: f"${{KIPRJMOD}}/{symbols}"}),
        "fp-lib-table": _table(
            "fp_lib_table", {name: f"{_STANDARD_FOOTPRINTS}/{name}.pretty" for name in footprints}
        ),
    }


def _table(kind: str, paths: dict[str, str]) -> str:
    """Where KiCad finds libraries, by their names."""
    rows = (
        f'(lib (name "{name}") (type "KiCad") (uri "{path}") (options "") (descr ""))'
        for name, path in paths.items()
    )
    return nested(kind, ("(version 7)", *rows)) + "\n"
