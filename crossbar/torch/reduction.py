"""The currents of wired arrays in PyTorch, for autograd and for GPUs.

This is the nested dissection of `arrays/solvers/kernels` in its plainest form. A block of cells is
described by its mesh, the conductances between the points where wires cross its outline. Those
ports are its left, top, right and bottom sides, each from the first row or column to the last.
"""

import torch
from torch import Tensor
from torch.nn import functional

_NEGLIGIBLE_DROP = 1e-12
"""A wire that loses this share of a voltage stands in for a perfect one."""
_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)


def terminal_conductances(g: Tensor, r_row: float, r_col: float, ends: Tensor) -> Tensor:
    """What the function of this name in `arrays/solvers/reduction.py` gives."""
    return behind_ends(terminal_mesh(g, r_row, r_col), ends)


def behind_ends(mesh: Tensor, ohms: Tensor) -> Tensor:
    """Meshes as they are seen through so many ohms at each terminal, with a zero diagonal."""
    admittance = _admittance(mesh, 0.0)
    # The inflow J at the terminals obeys J = Y (V − R J), for the volts V beyond their resistors.
    identity = torch.eye(ohms.shape[1], dtype=mesh.dtype, device=mesh.device)
    behind: Tensor = torch.linalg.solve(identity + admittance * ohms[:, None], admittance)
    return behind * (identity - 1)


def terminal_mesh(g: Tensor, r_row: float, r_col: float) -> Tensor:
    """Siemens between the rows' and then the columns' terminals, (arrays, terminals, terminals).

    Its diagonal means nothing.
    """
    _, rows, columns = g.shape
    if not (r_row or r_col):
        upper = functional.pad(g, (rows, 0, 0, columns))
        return upper + upper.mT
    # Open cells beyond the far ends of the lines change nothing, and let every block have a twin.
    height = 1 << (rows - 1).bit_length()
    width = 1 << (columns - 1).bit_length()
    r_least = _NEGLIGIBLE_DROP / ((float(g.detach().max()) or 1.0) * max(rows, columns) ** 2)
    padded = functional.pad(g, (0, width - columns, height - rows, 0))
    blocks = _single_cells(padded, 1 / max(r_row, r_least), 1 / max(r_col, r_least))
    shape = (1, 1)
    while shape != (height, width):
        side_by_side = shape[1] < width and (shape[1] <= shape[0] or shape[0] == height)
        blocks, shape = _merged(blocks, shape, side_by_side)
    left, top, right, bottom = _sides(shape, g.device)
    open_ends = torch.cat([top, right])
    ends = torch.cat([left, bottom])
    whole = blocks[:, 0, 0]
    mesh = _part(whole, ends, ends) + _through(
        _part(whole, open_ends, open_ends), _part(whole, open_ends, ends)
    )
    real = slice(height - rows, height + columns)
    return mesh[:, real, real]


def _single_cells(g: Tensor, g_row: float, g_col: float) -> Tensor:
    """(arrays, rows, columns, 4, 4). A cell owns the segments on its left and below it."""
    wires = g.new_zeros(4, 4)
    wires[_LEFT, _RIGHT] = g_row
    wires[_TOP, _BOTTOM] = g_col
    cell = g.new_zeros(4, 4)
    cell[_TOP, _RIGHT] = 1
    return wires + wires.T + g[..., None, None] * (cell + cell.T)


def _merged(
    blocks: Tensor, shape: tuple[int, int], side_by_side: bool
) -> tuple[Tensor, tuple[int, int]]:
    """Join the blocks, (arrays, down, across, ports, ports), in pairs. Also gives their shape."""
    rows, columns = shape
    left, top, right, bottom = _sides(shape, blocks.device)
    # Of the two blocks' ports, those of the second are numbered after those of the first.
    more = blocks.shape[-1]
    if side_by_side:
        first, second = blocks.unflatten(2, (-1, 2)).unbind(3)
        first_seam, second_seam = right, left
        outline = torch.cat([left, top, top + more, right + more, bottom, bottom + more])
        shape = (rows, 2 * columns)
    else:
        first, second = blocks.unflatten(1, (-1, 2)).unbind(2)
        first_seam, second_seam = bottom, top
        outline = torch.cat([left, left + more, top, right, right + more, bottom + more])
        shape = (2 * rows, columns)
    inner = _part(first, first_seam, first_seam) + _part(second, second_seam, second_seam)
    from_seam = torch.cat([first[..., first_seam, :], second[..., second_seam, :]], dim=-1)
    apart = functional.pad(first, (0, more, 0, more)) + functional.pad(second, (more, 0, more, 0))
    return _part(apart, outline, outline) + _through(inner, from_seam[..., outline]), shape


def _sides(shape: tuple[int, int], device: torch.device) -> tuple[Tensor, ...]:
    """The numbers of a block's ports on its left, top, right and bottom."""
    rows, columns = shape
    ports = torch.arange(2 * (rows + columns), device=device)
    return torch.split(ports, [rows, columns, rows, columns])


def _part(meshes: Tensor, some: Tensor, others: Tensor) -> Tensor:
    """The conductances from some ports to others."""
    ports = meshes.shape[-1]
    entries = (some[:, None] * ports + others).ravel()
    flat = meshes.flatten(-2)
    picked = flat.gather(-1, entries.expand(*flat.shape[:-1], -1))
    return picked.reshape(*flat.shape[:-1], len(some), len(others))


def _through(inner: Tensor, cross: Tensor) -> Tensor:
    """The conductances between outer nodes that stand in for inner ones (Kron reduction)."""
    admittance = _admittance(inner, cross.sum(dim=-1))
    dividers: Tensor = torch.linalg.solve(admittance, cross)
    return cross.mT @ dividers


def _admittance(mesh: Tensor, to_outside: Tensor | float) -> Tensor:
    """The nodal admittance matrix. Its diagonal is a sum of positive terms, so nothing cancels."""
    between = mesh * (1 - torch.eye(mesh.shape[-1], dtype=mesh.dtype, device=mesh.device))
    return torch.diag_embed(between.sum(dim=-1) + to_outside) - between
