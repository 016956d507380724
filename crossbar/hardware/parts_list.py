"""The columns of a parts list, and which of them `cell.measured` needs."""

from collections.abc import Sequence

import numpy as np

from crossbar.numeric import Floats

_PLACE = ("tile", "row", "column")
_ROLES = ("layer", "neuron", "source", "source_neuron", "sign", "pulses")
"""The columns that only tell the reader what a cell is for."""
UNITLESS = (*_PLACE, *_ROLES)
COLUMNS = (*UNITLESS, "target_S", "actual_S")


def columns_without_roles(values: Floats, header: Sequence[str] = ()) -> list[int]:
    """Of a parts list (cells, columns), those with places and siemens; of any other table, all."""
    names = [name.lower() for name in header]
    if not set(_PLACE) <= set(names):
        if not _looks_like_a_list(values):
            return list(range(values.shape[1]))
        names = list(COLUMNS[: values.shape[1]])
    return [index for index, name in enumerate(names) if name not in _ROLES]


def _looks_like_a_list(values: Floats) -> bool:
    """No map of siemens is all whole numbers, and none in ohms has a column of signs."""
    whole, siemens = np.split(values, [len(_PLACE) + len(_ROLES)], axis=1)
    return bool(
        siemens.shape[1] in (1, 2)
        and not (whole % 1).any()
        and whole[:, : len(_PLACE)].min() >= 1
        and np.abs(whole[:, COLUMNS.index("sign")]).max() <= 1
    )
