"""What the commands print and write: results, reports, and the check of their outputs."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from crossbar.cli.inputs import Inputs
from crossbar.cli.options import progress_bar
from crossbar.io.disk import PathLike, split_entry
from crossbar.io.folders import labelled_files
from crossbar.io.images import image_files
from crossbar.io.outputs import Output, Writer, earlier_figures, earlier_name
from crossbar.io.record import NAME as RECORD
from crossbar.networks.network import Network
from crossbar.report.terminal import print_result


def checked_writer(
    *outputs: Path | Output | None,
    report: Path | None = None,
    inputs: Iterable[PathLike | None],
    overwrite: bool,
    journal: Path | None = None,
) -> Writer:
    """The writer of a command's outputs. It has refused, before any work, what it cannot write.

    Args:
        report: one more output, which has figures beside it.
        inputs: the files and folders that the command reads.
        journal: that of a study that the command may resume.
    """
    planned = [each if isinstance(each, Output) else Output(each) for each in outputs if each]
    if report:
        planned += [Output(report), *earlier_figures(report)]
    read = [file for each in inputs if each for file in _files_read(each)]
    unrecorded = _unrecorded_results(journal, planned) if journal and not overwrite else []
    writer = Writer(overwrite, read, unrecorded)
    writer.check(*planned)
    return writer


def _unrecorded_results(journal: Path, outputs: list[Output]) -> list[Path]:
    """The tables and the report of a study that was saved before folders had records.

    The study has to resume, though nothing shows whether the user has edited those.
    """
    study = journal.parent
    if not journal.is_file() or (study / RECORD).exists():
        return []
    paths = (Path(each.path) for each in outputs)
    present = (path for path in paths if path.parent == study and path.is_file())
    return [path for path in present if not earlier_name(path).exists()]


def _files_read(name: PathLike) -> list[Path]:
    """The file of an input, or the files of patterns in its folder."""
    path, _ = split_entry(name)
    if not os.path.isdir(path):
        return [path]
    return [file for file, _ in image_files(path) or labelled_files(path, lambda _: True)]


def saved_network_json(network: Network, path: Path) -> dict[str, Any]:
    """What --json says of a network that has been written."""
    sizes = {field.name: field.size for field in network.fields}
    return {"model": str(path), "fields": sizes, "classes": network.classes}


def present(
    result: Any,
    inputs: Inputs,
    as_json: bool,
    closing: str = "",
    report: Path | None = None,
    writer: Writer | None = None,
) -> None:
    """Print a result, as JSON or for people, and write its report if one is asked for.

    Args:
        closing: the last line for people; by default it names the report, if there is one.
        writer: the one that has checked `report`.
    """
    if not as_json:
        inputs.show()
        print_result(result, "--json")
    if report:
        from crossbar.report.page import report_outputs  # matplotlib is slow to import

        with progress_bar("report"):
            (writer or Writer()).write(*report_outputs(result, report))
    if as_json:
        print_json(result.to_dict() | {"inputs": inputs.lines})
    elif closing or report:
        print(closing or f"Wrote {report}")


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False))
