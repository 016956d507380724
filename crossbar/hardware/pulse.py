"""How a cell responds to a programming pulse, and how the pulses reach it."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from crossbar.hardware.cell import CellSettings
from crossbar.hardware.quantity import Quantity, Signed
from crossbar.hardware.sections import Section, setting
from crossbar.numeric import Floats

_STRONGEST = 100
"""The most nominal pulses that one at `drive` may be worth."""


class PulseSettings(Section):
    """Cells that are written by pulses. Shares are of the range from g_min to g_max."""

    law: Literal["constant", "linear", "soft-bounds", "table"] | None = setting(
        None, "", "How the step depends on the conductance: constant, linear, soft-bounds or table"
    )
    step: Quantity = setting(1e-3, "", "Share that one pulse moves a cell at zero", ge=1e-7, le=1)
    zero: Quantity | None = setting(
        None, "", "Share at which a learning cell holds a weight of 0", gt=0, lt=1
    )
    asymmetry: Quantity = setting(0.0, "", "Up steps are 1 + this, down 1 − this", gt=-1, lt=1)
    fall_up: Quantity = setting(0.0, "", "Linear: the up step's loss at g_max", ge=0, le=1)
    fall_down: Quantity = setting(0.0, "", "Linear: the down step's loss at g_min", ge=0, le=1)
    up: Signed | None = setting(None, "S", "Table: an up pulse's change, by g and probability")
    down: Signed | None = setting(None, "S", "The same for a down pulse")
    step_spread: Quantity = setting(0.0, "", "Of the step between cells, relative, 1σ", ge=0, le=1)
    asymmetry_spread: Quantity = setting(0.0, "", "Of the asymmetry between cells, 1σ", ge=0, le=1)
    bound_spread: Quantity = setting(0.0, "", "Of each cell's two ends, as a share, 1σ", ge=0, le=1)
    fall_spread: Quantity = setting(0.0, "", "Of the two falls between cells, 1σ", ge=0, le=1)
    step_noise: Quantity = setting(0.0, "", "From pulse to pulse, in steps, 1σ", ge=0, le=1e3)
    write_noise: Quantity = setting(
        0.0, "", "Added to a cell until its next pulse, in steps, 1σ", ge=0, le=1e6
    )
    endurance: Quantity | None = setting(
        None, "", "Median number of pulses after which a cell stops changing", ge=1
    )
    endurance_spread: Quantity = setting(0.0, "", "Of its natural logarithm, 1σ", ge=0, le=10)
    voltage: Quantity = setting(1.5, "V", "Across a cell, for one whole step", ge=1e-3, le=1e3)
    width: Quantity = setting(100e-9, "s", "Length of a pulse", ge=1e-15, le=1e3)
    scheme: Literal["v/2", "v/3"] | None = setting(
        None, "", "Bias of a passive array, v/2 or v/3; unset, a pulse reaches its cell alone"
    )
    drive: Quantity | None = setting(
        None, "V", "Passive: between the selected lines; unset, the voltage", ge=1e-3, le=1e3
    )
    threshold: Quantity = setting(0.0, "V", "Passive: less than this changes no cell", ge=0)
    v0: Quantity | None = setting(
        None, "V", "Passive: the step follows sinh((V − threshold) / v0); unset, linearly", ge=1e-3
    )

    @property
    def amplitude(self) -> float:
        """The volts between a selected row and a selected column."""
        return self.drive if self.scheme and self.drive else self.voltage

    def strength(self, volts: Floats) -> Floats:
        """How many whole pulses one of these volts across a cell is worth, with their sign."""
        excess = np.maximum(np.abs(volts) - self.threshold, 0)
        nominal = self.voltage - self.threshold
        if self.v0 is None:
            return np.sign(volts) * excess / nominal
        # The ratio of two sinh, written so that neither overflows.
        rise = np.expm1(-2 * excess / self.v0) / np.expm1(-2 * nominal / self.v0)
        return np.sign(volts) * rise * np.exp(np.minimum((excess - nominal) / self.v0, 100))

    def require_range(self, cell: CellSettings) -> None:
        """Refuse conductances that its tables say nothing of."""
        for key, table in (("up", self.up), ("down", self.down)):
            if self.law == "table" and table:
                cell.require_within(table.values[0, 1], table.values[0, -1], f"pulse.{key}")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.law == "table":
            if not (self.up and self.down):
                raise ValueError("law = table needs pulse.up and pulse.down; see 'crossbar fit'")
            _check_table("up", self.up.values)
            _check_table("down", self.down.values)
        if self.threshold >= self.voltage:
            raise ValueError("threshold must be below voltage, or no pulse changes a cell")
        if self.scheme and not (self.threshold or self.v0):
            raise ValueError(
                "scheme needs to know what a lower voltage does to a cell; set pulse.threshold, "
                "pulse.v0 or both"
            )
        if self.strength(np.array(self.amplitude)) > _STRONGEST:
            raise ValueError(f"a pulse at drive would be worth over {_STRONGEST} at voltage")
        return self


def _check_table(key: str, table: Floats) -> None:
    g = table[0, 1:]
    probabilities = table[1:, 0]
    has_axes = min(table.shape) >= 3 and (np.diff(g) > 0).all() and g[0] >= 0
    if not (has_axes and (np.diff(probabilities) > 0).all()):
        raise ValueError(
            f"{key} needs rising conductances in its first row and rising probabilities in its "
            "first column, at least two of each"
        )
    if probabilities[0] < 0 or probabilities[-1] > 1:
        raise ValueError(f"the first column of {key} must hold probabilities, from 0 to 1")
    direction = 1 if key == "up" else -1
    if direction * mean_changes(table).mean() <= 0:
        raise ValueError(f"the pulses of {key} do not move a cell {key}; are the tables swapped?")


def mean_changes(table: Floats) -> Floats:
    """(conductances,): the mean of each column of an update table, in siemens."""
    # Below the first probability and above the last, the change stays as it is there.
    probabilities = np.r_[0, table[1:, 0], 1]
    changes = np.vstack([table[1, 1:], table[1:, 1:], table[-1, 1:]])
    return np.asarray(np.trapezoid(changes, probabilities, axis=0))
