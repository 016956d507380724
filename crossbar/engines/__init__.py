"""The two circuit simulators: ngspice, and the native one. Both read the same Chip."""
