"""Exact solvers for the IR drop in a crossbar array. They know nothing of networks or chips.

A row is a word line, driven from its left end. A column is a bit line, sensed at its lower end.
`reduction` reduces an array to its terminals once, for any number of inputs. `modes` iterates on
the cell currents, which is cheaper for a few inputs. Their inner loops are the C in `kernels`.
"""
