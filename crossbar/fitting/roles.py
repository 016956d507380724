"""The columns of one file of measurements, by what they hold."""

from collections.abc import Sequence

import numpy as np

from crossbar.errors import InputError
from crossbar.fitting.columns import Column

SAME_VOLTS = 0.05
"""The share by which one read voltage may vary."""
_OF_WRITING = "set reset write program programming prog pulse amplitude gate vset vreset"


class Roles:
    """The columns of one file, by their role."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self.source = columns[0].source

    def __getitem__(self, role: str) -> list[Column]:
        return [column for column in self._columns if column.role == role]

    def one(self, role: str) -> Column:
        found = self[role]
        if len(found) != 1:
            problem = f"{' and '.join(map(str, found))} may both be" if found else "no column is"
            raise InputError(f"{self.source}: {problem} the {role}; name it with --{role}")
        return found[0]

    def readings(self) -> list[Column]:
        """The columns of resistance or conductance. A current over a read voltage is one too."""
        if self["value"]:
            return self["value"]
        if self["current"]:
            current = self.one("current")
            voltage = self._read_voltage
            if voltage is None:
                raise InputError(
                    f"{self.source}: {current} needs a column with the voltage at which it was "
                    "read; add one, or name it with --voltage"
                )
            g = np.abs(current.amperes() / voltage.volts())
            name = f"{current.name} / {voltage.name}"
            return [Column(self.source, current.number, name, "S", g, current.lines)]
        if self[""]:
            return self[""]
        raise InputError(
            f"{self.source}: no column holds resistances or conductances; name it with --value"
        )

    @property
    def v_read(self) -> float | None:
        """The volts at which the cells were read, if a column says."""
        voltage = self._read_voltage
        return None if voltage is None else float(f"{np.median(voltage.volts()):.3g}")

    @property
    def pulses_a_reading(self) -> int:
        """The step of a column of pulse numbers, which may start anew; 1 without such a column."""
        for column in self["pulse"]:
            steps = np.diff(column.values)
            if column.unit or (column.values % 1).any() or not (steps > 0).any():
                continue  # it is a width, say
            rises = np.unique(steps[steps > 0])
            # A number may stand twice where the direction turns.
            if len(rises) > 1 or (steps == 0).mean() > 1 / 8:
                raise InputError(
                    f"{self.source}: the numbers in {column} do not rise evenly; give one reading "
                    "after each pulse, or after each so many"
                )
            return int(rises[0])
        return 1

    @property
    def _read_voltage(self) -> Column | None:
        """The one column of volts that is chosen; or that is constant, and not the writing's."""
        found = []
        for column in self["voltage"]:
            values = column.values
            is_constant = np.ptp(values) <= SAME_VOLTS * np.abs(values).max()
            is_for_writing = column.mentions(_OF_WRITING) and not column.mentions("read")
            has_one_sign = (values > 0).all() or (values < 0).all()
            if has_one_sign and (column.is_chosen or (is_constant and not is_for_writing)):
                found.append(column)
        found = [column for column in found if column.mentions("read vread")] or found
        return found[0] if len(found) == 1 else None
