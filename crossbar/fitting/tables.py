"""Update tables as a pulsed device. They are the model, so they are only checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossbar.errors import InputError
from crossbar.fitting.measurements import UpdateTable
from crossbar.fitting.rounding import rounded
from crossbar.hardware.pulse import mean_changes
from crossbar.numeric import Floats


@dataclass(frozen=True, eq=False)
class TableFit:
    """The tables of the two directions, as `pulse.up` and `pulse.down` take them."""

    up: Floats
    down: Floats

    @property
    def g_range(self) -> tuple[float, float]:
        """What both cover."""
        tables = (self.up, self.down)
        return float(max(each[0, 1] for each in tables)), float(min(each[0, -1] for each in tables))

    @property
    def settings(self) -> dict[str, Any]:
        return {"pulse.law": "table", "pulse.up": self.up, "pulse.down": self.down}

    @property
    def validation(self) -> dict[str, float]:
        """Each inner conductance is left out, and its mean step found from its two neighbours."""
        errors = []
        for table in (self.up, self.down):
            g = table[0, 1:]
            steps = mean_changes(table)
            across = (g[1:-1] - g[:-2]) / (g[2:] - g[:-2])
            between = steps[:-2] + across * (steps[2:] - steps[:-2])
            errors.append((between - steps[1:-1]) / np.abs(steps).mean())
        return {"rms_error": float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))}

    @property
    def verdict(self) -> str:
        return (
            "the mean step at a conductance that was left out is off by "
            f"{self.validation['rms_error']:.1%} of the usual step, rms"
        )

    @property
    def scope(self) -> str:
        return f"tables at {self.up.shape[1] - 1} and {self.down.shape[1] - 1} conductances"


def fit_tables(tables: Sequence[UpdateTable]) -> TableFit:
    """The sign of a table's mean change says which direction it is for."""
    ups = [each.values for each in tables if mean_changes(each.values).mean() > 0]
    downs = [each.values for each in tables if mean_changes(each.values).mean() <= 0]
    if len(ups) != 1 or len(downs) != 1:
        raise InputError(
            f"give one update table for each direction; {len(ups)} raise the conductance, and "
            f"{len(downs)} lower it"
        )
    if min(ups[0].shape[1], downs[0].shape[1]) < 4:
        raise InputError("an update table needs at least three conductances")
    return TableFit(rounded(ups[0], 9), rounded(downs[0], 9))
