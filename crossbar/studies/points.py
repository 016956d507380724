"""What every study of many chips does with its points, whatever runs on those chips."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from crossbar.engines.ngspice.opamp_bench import measured_amplifier
from crossbar.errors import CrossbarError, InputError
from crossbar.hardware.measured_opamp import MeasuredAmplifier
from crossbar.hardware.shorthands import spelled_out
from crossbar.hardware.spec import Hardware
from crossbar.numeric import random_stream

Point = Mapping[str, Any]
"""Values of the varied keys: hardware keys, their shorthands, and the probes' `noise`."""
Case = tuple[Point, int]
"""A point, and the number of a chip."""
Row = dict[str, Any]

MEASURES = ("score", "agreement", "margin", "energy", "latency")


class BaseStudy(ABC):
    """What all the cases share. A case's result depends on the seed alone."""

    hardware: Hardware
    seed: int
    timeout: float

    @property
    @abstractmethod
    def measure(self) -> str:
        """What a case's score is."""

    @abstractmethod
    def measures(self, case: Case) -> dict[str, float]:
        """The `MEASURES` of a case; NaN for one that it does not have."""

    def hardware_at(self, point: Point) -> Hardware:
        return self.hardware.set(settings_of(point))

    def chip_seed(self, number: int) -> int:
        """A chip's number gives it the same draws at every point."""
        return int(random_stream(self.seed, "chip", number).integers(2**63))

    def values(self, key: str, given: Sequence[Any]) -> list[Any]:
        """The values for a key, each checked, and as numbers where they were typed as text."""
        values = self._parsed(key, given)
        if not values or len(set(values)) < len(values):
            raise InputError(f"{key} needs one or more values, each once")
        return values

    def _parsed(self, key: str, given: Sequence[Any]) -> list[Any]:
        return [Hardware.parse(key, value) for value in given]

    def opamps_to_measure(
        self, values: Mapping[str, Sequence[Any]]
    ) -> Iterator[tuple[Hardware, MeasuredAmplifier]]:
        """A user's op-amp as measured for each of these values that changes it."""
        deciding = [key for key in values if key.startswith(("opamp.", "supply."))]
        for chosen in product(*(values[key] for key in deciding)):
            at_point = self.hardware.set(dict(zip(deciding, chosen, strict=True)))
            if at_point.needs_measuring:
                yield at_point, measured_amplifier(at_point, self.timeout)

    def run(self, cases: Sequence[Case]) -> list[Row]:
        """A row for each case. With one BLAS thread, every worker rounds in the same way."""
        with threadpool_limits(1):
            return [naming(case) | self._row(case) for case in cases]

    def _row(self, case: Case) -> Row:
        try:
            measures = self.measures(case)
        except (CrossbarError, MemoryError, np.linalg.LinAlgError) as error:
            reason = str(error) or type(error).__name__
            return dict.fromkeys(MEASURES) | {"status": f"failed: {reason}"}
        row: Row = {
            name: None if np.isnan(value) else float(value) for name, value in measures.items()
        }
        return row | {"status": "ok"}


def naming(case: Case) -> Row:
    point, number = case
    return {"point": dict(point), "chip": number}


def settings_of(point: Point) -> dict[str, Any]:
    """The hardware settings of a point."""
    return spelled_out({key: value for key, value in point.items() if key != "noise"})
