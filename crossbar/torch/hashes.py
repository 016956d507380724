"""Telling tensors apart without moving them off their device."""

import torch
from torch import Tensor

from crossbar.numeric import Ints, random_stream
from crossbar.tensors import indices_for, to_numpy


def row_hashes(rows: Tensor) -> Ints:
    """A 64-bit hash of each row of a matrix, from its values in single precision."""
    bits = rows.detach().float().contiguous().view(torch.int32).long()
    factors = random_stream(0, "hashes").integers(2**62, size=rows.shape[1]) | 1
    return to_numpy(bits.mul_(indices_for(factors, bits)).sum(dim=1))
