"""Hardware specifications, and the mapping of a Network to one manufactured Chip."""
