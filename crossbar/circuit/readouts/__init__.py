"""The readouts, one folder each, and the parts and drawings that they have in common."""
