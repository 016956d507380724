"""The folder of a board. A file that the user has changed is never replaced unasked."""

import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from crossbar.boards.board import Board
from crossbar.errors import InputError
from crossbar.files.board_lists import bill_of_materials, read_resistors, resistor_list
from crossbar.files.disk import PathLike, read_bytes, write_text
from crossbar.kicad.project import project_files
from crossbar.report.page import report_of, write_figures
from crossbar.studies.board_results import BoardStudy

NETLIST = "board.cir"
REPORT = "report.html"
RESISTORS = "resistors.csv"
BILL = "bom.csv"
FILES = (NETLIST, BILL, "board.kicad_sch", RESISTORS, REPORT)
"""Those that users open. The rest of the KiCad project goes with them."""
_MANIFEST = ".written.json"
"""The hash of each file as it was written, by which a later run knows it as its own."""


def write_board(result: BoardStudy, folder: PathLike, *, overwrite: bool = False) -> list[str]:
    """Write the netlist, the bill, the KiCad project, the list of resistors and the report.

    A schematic or a list that has been edited since is left as it is if the board is still the
    same. If not, or if the netlist has been edited, nothing is written without `overwrite`.

    Returns:
        The names of the files that were kept for that reason.

    Example:
        >>> result = crossbar.board(crossbar.hopfield([[1, -1, 1]]), boards=0)
        >>> crossbar.write_board(result, "three")
        []
        >>> import os
        >>> {"board.cir", "bom.csv", "report.html"} < set(os.listdir("three"))
        True
    """
    if not isinstance(result, BoardStudy):
        raise InputError(f"write_board takes the result of board, not a {type(result).__name__}")
    folder = Path(folder)
    kept = check_folder(result.design, folder, overwrite)
    report = report_of(result)
    files = _design_files(result.design) | {NETLIST: result.netlist, REPORT: report.html}
    for name, text in files.items():
        if name not in kept:
            write_text(folder / name, text)
    write_figures(report, folder / REPORT)
    hashes = {name: _hash(text.encode()) for name, text in files.items()}
    write_text(folder / _MANIFEST, json.dumps(hashes, indent=1))
    return kept


def check_folder(board: Board, folder: Path, overwrite: bool) -> list[str]:
    """Refuse a folder in which a user's work would be lost. Returns the files to leave alone."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot write to {folder}: it is a file; name a folder")
    written = {}
    with suppress(InputError, ValueError, TypeError):
        written = dict(json.loads(read_bytes(folder / _MANIFEST)))
    design = _design_files(board)
    kept = []
    for name in (*design, NETLIST, REPORT):
        path = folder / name
        fresh = _hash(design[name].encode()) if name in design else None
        if not path.is_file() or _hash(read_bytes(path)) in (written.get(name), fresh):
            continue
        # What would be written now is what was written before, so the edits still apply.
        if (fresh and fresh == written.get(name)) or (name == RESISTORS and _lists(path, board)):
            kept.append(name)
        elif not overwrite:
            raise InputError(
                f"{path} has been changed, and may hold your work; name another folder, or replace "
                "it with --overwrite"
            )
    # Measurements of this very board outlast even --overwrite.
    return [name for name in kept if name == RESISTORS or not overwrite]


def _design_files(board: Board) -> dict[str, str]:
    """Those that depend on no simulation."""
    lists = {BILL: bill_of_materials(board), RESISTORS: resistor_list(board)}
    return lists | project_files(board)


def _lists(path: Path, board: Board) -> bool:
    """Whether the file is a list of this board's resistors."""
    with suppress(InputError):
        read_resistors(path, board)
        return True
    return False


def _hash(contents: bytes) -> str:
    return sha256(contents).hexdigest()
