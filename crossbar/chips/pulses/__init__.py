"""Writing by pulses: a cell's response, the way of a pulse to its cell, and write-verify."""
