"""The examples that a network learns from, in the form in which the page keeps them."""

from collections.abc import Mapping
from typing import Annotated, Final, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from crossbar.errors import InputError
from crossbar.networks.files.alphabet import alphabet
from crossbar.networks.patterns import Patterns

MAX_EXAMPLES = 500
MAX_PIXELS = 400
MAX_LABEL = 200
"""Characters."""

SMALL: Final[Mapping[str, Patterns]] = {
    "Two shapes of six pixels": Patterns(
        np.array([[1, -1, 1, -1, 1, -1], [1, 1, 1, -1, -1, -1]]), ("bar", "hook"), (3, 2)
    ),
    "XOR": Patterns(
        np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]), ("same", "differ", "differ", "same"), (1, 2)
    ),
}

Bits = Annotated[str, Field(pattern="^[01]+$", max_length=MAX_PIXELS)]
"""The pixels of a picture, line by line, with 1 for on."""


class ExampleSet(BaseModel):
    """Two-level pictures of one size, `width` pixels wide, with a label each or none."""

    rows: list[Bits] = Field(min_length=1, max_length=MAX_EXAMPLES)
    labels: list[Annotated[str, Field(max_length=MAX_LABEL)]] = []
    width: int = Field(gt=0)

    @model_validator(mode="after")
    def _of_one_size(self) -> Self:
        if len(set(map(len, self.rows))) > 1 or len(self.rows[0]) % self.width:
            raise ValueError("the rows must all fill the same picture")
        return self

    @classmethod
    def of(cls, patterns: Patterns) -> Self:
        """Patterns that have a picture's shape and two levels."""
        assert patterns.picture
        rows = list(map(as_bits, patterns.bipolar()))
        return cls(rows=rows, labels=list(patterns.labels), width=patterns.picture[1])

    def patterns(self) -> Patterns:
        """The same with values of ±1."""
        picture = (len(self.rows[0]) // self.width, self.width)
        values = np.array([as_pixels(row) for row in self.rows])
        return Patterns(values, tuple(self.labels), picture, "the examples")


def as_bits(pixels: np.ndarray) -> str:
    return "".join(np.where(pixels > 0, "1", "0"))


def as_pixels(bits: str) -> list[int]:
    return [1 if bit == "1" else -1 for bit in bits]


def built_in(name: str, text: str) -> ExampleSet:
    """One of the small sets, or the characters of `text` in the typeface `name`."""
    if name in SMALL:
        return ExampleSet.of(SMALL[name])
    without_spaces = "".join(text.upper().split())
    return ExampleSet.of(alphabet(name, "".join(dict.fromkeys(without_spaces))))


def require_within_limits(patterns: Patterns) -> None:
    if len(patterns) > MAX_EXAMPLES or patterns.size > MAX_PIXELS:
        raise InputError(
            f"{patterns.source}: {len(patterns)} examples of {patterns.size} pixels are too many; "
            f"the workbench takes up to {MAX_EXAMPLES} of {MAX_PIXELS}"
        )
    if any(len(label) > MAX_LABEL for label in patterns.labels):
        raise InputError(f"{patterns.source}: a label can have at most {MAX_LABEL} characters")
