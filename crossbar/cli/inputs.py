"""A command's input files, and the line that says how each was read."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.files.disk import PathLike, split_entry
from crossbar.files.layout import AmbiguousError, TableLayout
from crossbar.files.patterns import BY_THE_RULES, read_laid_out, targets_laid_out
from crossbar.files.rows import is_number, number, plainly_spelt
from crossbar.networks.patterns import Patterns
from crossbar.numeric import counted
from crossbar.report.summary import printable

LayoutOptions = Annotated[TableLayout, Parameter(name="*", group="Reading patterns")]


class Inputs:
    """Reads the files of one command.

    The layout options describe its main file. In the others they only settle what is ambiguous.

    Attributes:
        lines: a note for each file that has been read, which says what was found in it.
    """

    def __init__(self, layout: TableLayout = BY_THE_RULES) -> None:
        self.layout = layout
        self.lines: list[str] = []

    def main(self, path: PathLike) -> Patterns:
        """The file that the layout options describe."""
        return self.noted(read_laid_out(path, self.layout))

    def other(self, path: PathLike) -> Patterns:
        """A file with a layout of its own."""
        return self.noted(self.unnoted(path))

    def unnoted(self, path: PathLike, bits: bool | None = None) -> Patterns:
        """Another file, for a caller that converts it before it is `noted`."""
        try:
            return read_laid_out(path, TableLayout(bits=bits))
        except AmbiguousError:
            return read_laid_out(path, replace(self._tie_breaking_layout, bits=bits))

    def calibration(self, path: Path | None, probes: Patterns | None) -> Patterns | None:
        """The calibration samples, if a file of them is named."""
        return None if path is None else self.like(path, probes)

    def like(self, path: Path, probes: Patterns | None) -> Patterns:
        """More inputs, with the main file's layout unless that gives them another width."""
        with suppress(InputError):
            samples = read_laid_out(path, self.layout)
            if probes is None or samples.size == probes.size:
                return self.noted(samples)
        return self.other(path) if probes is not None else self.main(path)

    def targets(self, path: PathLike | None) -> Patterns | tuple[str, ...] | None:
        """The right outputs or the class labels, if a file of them is named."""
        if path is None:
            return None
        try:
            targets = targets_laid_out(path, TableLayout(bits=self.layout.bits))
        except AmbiguousError:
            targets = targets_laid_out(path, self._tie_breaking_layout)
        if isinstance(targets, Patterns):
            return self.noted(targets)
        self.note(path, counted(len(targets), "label"))
        return targets

    def vector(self, text: str) -> ArrayLike:
        """One number, numbers between commas, or a file of them."""
        if os.path.isfile(split_entry(text)[0]):
            return self.noted(self.unnoted(text, bits=False)).values.ravel()
        # Between semicolons, a comma is a decimal comma.
        separator = r"\s*;\s*" if ";" in text else r"\s*,\s*|\s+"
        cells = re.split(separator, plainly_spelt(text).strip())
        if not all(map(is_number, cells)):
            raise InputError(f"{text[:60]!r} is not a file, a number, or numbers between commas")
        return list(map(number, cells))

    def noted(self, patterns: Patterns) -> Patterns:
        """Note how the patterns were read, and return them."""
        what = f"{counted(len(patterns), 'row')} of {counted(patterns.size, 'value')}"
        if patterns.picture:
            height, width = patterns.picture
            what = f"{counted(len(patterns), 'picture')} of {width}x{height}"
        self.note(patterns.source, f"{what}, {patterns.reading}" if patterns.reading else what)
        return patterns

    def note(self, source: PathLike, what: str) -> None:
        self.lines.append(printable(f"{source}: {what}", 400))

    def show(self, prefix: str = "") -> None:
        for line in self.lines:
            print(f"{prefix}Read {line}.")

    @property
    def _tie_breaking_layout(self) -> TableLayout:
        """The layout options without those that can only be meant for the main file."""
        return replace(self.layout, label=None, skip=0)
