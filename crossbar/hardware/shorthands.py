"""Short keys, such as `wire.r`, that stand for one or more hardware keys wherever those do."""

from collections.abc import Mapping
from typing import Any

SHORTHANDS = {
    "time": ("cell.time",),
    "tile.size": ("tile.rows", "tile.cols"),
    "wire.r": ("wire.r_row", "wire.r_col"),
}


def hardware_keys(key: str) -> tuple[str, ...]:
    """The keys that a shorthand stands for, on all layers or on some; any other key itself."""
    name = key.lower()
    for short, keys in SHORTHANDS.items():
        is_for_layers = name.startswith("layer.") and name.endswith(f".{short}") and "." in short
        if name == short or is_for_layers:
            return tuple(name.removesuffix(short) + each for each in keys)
    return (key,)


def spelled_out(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings without shorthands. Of two values for one key, the later holds."""
    return {key: value for name, value in settings.items() for key in hardware_keys(name)}
