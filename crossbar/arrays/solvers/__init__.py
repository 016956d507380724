"""Exact solvers for the IR drop in a crossbar array. They know nothing of networks or chips.

A row is a word line, driven from its left end. A column is a bit line, sensed at its lower end.
`marching` gives an array's transfer matrix, for any number of inputs, and its gradient. `reduction`
gives the whole mesh between the terminals, with even its smallest conductances exact. `modes`
iterates on the cell currents, for a few inputs. Their inner loops are the C in `kernels`.
"""
