"""Fitted values as a device file holds them, so that it stays legible and loses nothing."""

import numpy as np
from numpy.typing import ArrayLike

from crossbar.numeric import Floats


def rounded(values: ArrayLike, digits: int = 7) -> Floats:
    """To so many significant digits."""
    exact = np.asarray(values, dtype=float)
    return np.array([float(f"{each:.{digits}g}") for each in exact.flat]).reshape(exact.shape)
