"""The folder of a board."""

from contextlib import suppress
from pathlib import Path

from crossbar.boards.board import Board
from crossbar.boards.kicad.project import project_files
from crossbar.boards.lists import bill_of_materials, read_resistors, resistor_list
from crossbar.errors import InputError
from crossbar.io.disk import PathLike
from crossbar.io.outputs import Output, Writer, is_edited_copy
from crossbar.report.page import report_outputs
from crossbar.studies.board_results import BoardStudy

NETLIST = "board.cir"
REPORT = "report.html"
RESISTORS = "resistors.csv"
BILL = "bom.csv"
FILES = (NETLIST, BILL, "board.kicad_sch", RESISTORS, REPORT)
"""Those that users open. The rest of the KiCad project goes with them."""


def write_board(result: BoardStudy, folder: PathLike, *, overwrite: bool = False) -> list[str]:
    """Write the netlist, the bill, the KiCad project, the list of resistors and the report.

    A schematic or a list that has been edited since is left as it is if the board is the same.

    Args:
        overwrite: also replace files that crossbar did not write, or that have changed since.
            Measurements of this very board, in its list of resistors, are kept even then.

    Returns:
        The names of the edited files that were kept.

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
    return write_folder(result, Path(folder), Writer(overwrite))


def write_folder(result: BoardStudy, folder: Path, writer: Writer) -> list[str]:
    """Write a board's files. Returns the names of the edited files that were kept."""
    design, kept = design_outputs(result.design, folder, writer.overwrite)
    netlist = Output(folder / NETLIST, result.netlist)
    writer.write(*design, netlist, *report_outputs(result, folder / REPORT))
    return kept


def design_outputs(board: Board, folder: Path, overwrite: bool) -> tuple[list[Output], list[str]]:
    """The files that need no simulation: those to write, and the names of those to keep.

    Users fill in the list and lay out the schematic. While the board is the same, they need
    no new ones.
    """
    texts = {BILL: bill_of_materials(board), RESISTORS: resistor_list(board)} | project_files(board)
    kept = [
        name
        for name, text in texts.items()
        if (name == RESISTORS and _has_measurements(folder / name, board))
        or (not overwrite and is_edited_copy(folder / name, text))
    ]
    return [Output(folder / name, texts[name]) for name in texts if name not in kept], kept


def _has_measurements(path: Path, board: Board) -> bool:
    """Whether the file holds measured values of this board's resistors."""
    with suppress(InputError):
        return bool(read_resistors(path, board))
    return False
