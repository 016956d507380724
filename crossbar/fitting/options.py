"""What a user can say about measurements that their files do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from crossbar.numeric import require_choice, require_not_negative, require_positive

Kind = Literal["levels", "iv", "pulses"]
ColumnName = str | int


@dataclass(frozen=True)
class FitOptions:
    """The options of `crossbar fit`, whose help explains them.

    A column is given by its name in the header, or by its number from 1. Times are in seconds, and
    `g_range` in siemens.
    """

    kind: Kind | None = None
    level: ColumnName | None = None
    value: Sequence[ColumnName] = ()
    time: ColumnName | None = None
    voltage: ColumnName | None = None
    current: ColumnName | None = None
    up: ColumnName | None = None
    down: ColumnName | None = None
    unit: str | None = None
    times: Sequence[float] = ()
    g_range: tuple[float, float] | None = None
    run: int | None = None
    v_read: float | None = None
    max_volts: float | None = None
    symmetric: bool = False
    skip: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind is not None:
            require_choice("kind of measurement", self.kind, Kind)
        if isinstance(self.value, str | int):
            object.__setattr__(self, "value", (self.value,))
        if isinstance(self.times, int | float):
            object.__setattr__(self, "times", (self.times,))
        optional = {"run": self.run, "v_read": self.v_read, "max_volts": self.max_volts}
        require_positive(**{name: each for name, each in optional.items() if each is not None})
        require_not_negative(skip=self.skip, seed=self.seed)

    @property
    def named_columns(self) -> list[tuple[str, str]]:
        """Each role that has been given a column, with that."""
        roles = ("level", "time", "voltage", "current", "up", "down")
        named = [(role, getattr(self, role)) for role in roles if getattr(self, role) is not None]
        named += [("value", each) for each in self.value]
        return [(role, str(name).strip().lower()) for role, name in named]
