"""Damaged letters, recalled by the algorithm and by a circuit in ngspice."""

import crossbar

letters = crossbar.letters("TEX")
memory = crossbar.little(letters, storage="projection")
result = crossbar.compare(memory, crossbar.damage(letters, 0.15), "realistic")
crossbar.show(result)
