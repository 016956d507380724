"""A chip that has been made, with some settings changed, for studies of that very chip."""

from dataclasses import replace

from crossbar.chips.chip import Chip
from crossbar.chips.layout import Settings
from crossbar.chips.life import age, fabricate, write_cells
from crossbar.chips.mapping import changed_layout
from crossbar.hardware.layers import plain_key

_DECIDE_THE_CELLS = (
    "circuit.",
    "mapping.",
    "tile.",
    "cell.g_min",
    "cell.g_max",
    "pulse.",
    "cell.levels",
    "cell.level_values",
    "cell.readings",
    "cell.series",
    "cell.tolerance",
    "cell.programming_sigma",
    "cell.device",
    "cell.error_scale",
    "cell.spread",
    "cell.measured",
    "cell.stuck_",
    "compensation.wires",
    "compensation.placement",
    "compensation.writes",
    "compensation.window",
)


def decides_the_cells(key: str) -> bool:
    """Whether a hardware key has had its whole effect once the cells are written."""
    return plain_key(key).startswith(_DECIDE_THE_CELLS) and plain_key(key) != "mapping.gains"


def with_same_cells(chip: Chip, settings: Settings, seed: int) -> Chip:
    """The chip's cells as they were written, with their faults, among other surroundings.

    Args:
        seed: draws the amplifiers' offsets and the read noise.
    """
    layout = changed_layout(chip.layout, _at_its_age(chip, settings), seed, keep_targets=True)
    stacks = tuple(
        replace(stack, hardware=plan.hardware)
        for stack, plan in zip(chip.stacks, layout.stacks, strict=True)
    )
    return replace(chip, layout=layout, hardware=layout.hardware, stacks=stacks)


def made_anew(chip: Chip, settings: Settings) -> Chip:
    """The chip that the same seed and the same voltage ranges give on changed hardware."""
    layout = changed_layout(chip.layout, _at_its_age(chip, settings), chip.seed, keep_targets=False)
    before_last_write = replace(fabricate(layout, style=chip.style), writes=max(chip.writes - 1, 0))
    return age(write_cells(before_last_write), layout.hardware.cell.time)


def _at_its_age(chip: Chip, settings: Settings) -> Settings:
    return {"cell.time": chip.hardware.cell.time, **settings}
