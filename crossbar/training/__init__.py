"""Learning on the chip: a rule's products are reads of the circuit, and its updates are pulses.

    rule ─▶ `ChipSynapses` ─▶ `Update` ─▶ `PulsedMatrix` ─▶ a `PulsedArray` for each tile
                  └─────────── reads ────────▶ │ ─▶ `LayerReader` ─▶ an engine

Each weight is a pair of cells. The first is pulsed, and the second stays at the device's zero.
"""
