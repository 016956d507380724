"""A command's input files, and the line that says how each was read."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Parameter
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.io.disk import PathLike, split_entry
from crossbar.io.layout import AmbiguousError, TableLayout, without_options
from crossbar.io.rows import is_number, number, plainly_spelt
from crossbar.networks.files.patterns import BY_THE_RULES, read_laid_out, targets_laid_out
from crossbar.networks.patterns import Patterns
from crossbar.numeric import counted, printable

T = TypeVar("T")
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
        return self.noted(self.unnoted(path, read_laid_out))

    def unnoted(
        self, path: PathLike, read: Callable[[PathLike, TableLayout], T], bits: bool | None = None
    ) -> T:
        """Another file, as `read` gives it. Errors advise no option, as that would fit neither."""
        with without_options():
            try:
                return read(path, TableLayout(bits=bits))
            except AmbiguousError:
                return read(path, replace(self.layout, label=None, skip=0, bits=bits))

    def numbers(self, path: PathLike) -> Patterns:
        """Another file, which cannot hold words of bits."""
        return self.unnoted(path, read_laid_out, bits=False)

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
        targets = self.unnoted(path, targets_laid_out, self.layout.bits)
        if isinstance(targets, Patterns):
            return self.noted(targets)
        self.note(path, counted(len(targets), "label"))
        return targets

    def vector(self, text: str) -> ArrayLike:
        """One number, numbers between commas, or a file of them."""
        if os.path.isfile(split_entry(text)[0]):
            return self.noted(self.numbers(text)).values.ravel()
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
