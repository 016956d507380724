"""A board as a KiCad project: a schematic with footprints, and the symbols that it uses."""
