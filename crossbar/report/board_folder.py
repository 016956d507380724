"""The folder of a board. A file that the user has changed is never replaced unasked."""

from contextlib import suppress
from pathlib import Path

from crossbar.boards.board import Board
from crossbar.errors import InputError
from crossbar.files.board_lists import bill_of_materials, read_resistors, resistor_list
from crossbar.files.disk import PathLike, require_folder, write_text
from crossbar.files.manifest import Manifest, write_manifest
from crossbar.kicad.project import project_files
from crossbar.report.page import report_of, write_figures
from crossbar.studies.board_results import BoardStudy

NETLIST = "board.cir"
REPORT = "report.html"
RESISTORS = "resistors.csv"
BILL = "bom.csv"
FILES = (NETLIST, BILL, "board.kicad_sch", RESISTORS, REPORT)
"""Those that users open. The rest of the KiCad project goes with them."""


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
    write_manifest(folder, {name: text.encode() for name, text in files.items()})
    return kept


def check_folder(board: Board, folder: Path, overwrite: bool) -> list[str]:
    """Refuse a folder in which a user's work would be lost. Returns the files to leave alone."""
    require_folder(folder)
    manifest = Manifest(folder)
    design = _design_files(board)
    kept = []
    for name in (*design, NETLIST, REPORT):
        path = folder / name
        fresh = design[name].encode() if name in design else None
        if not manifest.is_edited(name, fresh):
            continue
        # What would be written now is what was written before, so the edits still apply.
        if (fresh and manifest.wrote(name, fresh)) or (name == RESISTORS and _lists(path, board)):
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
