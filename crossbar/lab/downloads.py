"""The files that the page offers."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from crossbar.chips.chip import Chip
from crossbar.hardware.files import hardware_toml
from crossbar.hardware.spec import Hardware
from crossbar.report.board_folder import write_board
from crossbar.studies.board_results import BoardStudy
from crossbar.studies.saved_chips import save_chip


def chip_file(chip: Chip) -> bytes:
    """The network, the hardware and the chip's number in one, so that none can be forgotten."""
    with TemporaryDirectory(prefix="crossbar-") as folder:
        save_chip(chip, Path(folder, "chip.npz"))
        return Path(folder, "chip.npz").read_bytes()


def hardware_file(hardware: Hardware, seed: int) -> str:
    reminder = f"# The workbench showed chip {seed} of this hardware: give the seed {seed}."
    return f"{reminder}\n{hardware_toml(hardware)}"


def board_archive(study: BoardStudy) -> bytes:
    """What `crossbar board` writes, as a ZIP file of the folder `board`."""
    archive = BytesIO()
    with (
        TemporaryDirectory(prefix="crossbar-") as folder,
        ZipFile(archive, "w", ZIP_DEFLATED) as zipped,
    ):
        write_board(study, Path(folder, "board"))
        for path in sorted(Path(folder).rglob("*")):
            zipped.write(path, path.relative_to(folder))
    return archive.getvalue()
