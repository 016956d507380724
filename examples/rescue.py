"""From a chip that fails, through explain and design, to one that works."""

import crossbar

letters = crossbar.letters("CHIP")
memory = crossbar.little(letters, storage="projection")
probes = crossbar.damage(letters, 0.06, copies=5)
poor = crossbar.preset("realistic").set({"wire.r_row": 500, "wire.r_col": 500})

explanation = crossbar.explain(memory, probes, poor)
crossbar.show(explanation)

# The wires are to blame. Smaller tiles shorten them, and weaker cells load them less.
choices = {"tile.size": [128, 32, 16], "cell.g_max": ["20u", "100u"], "cell.levels": [4, 8, 32]}
result = crossbar.design(memory, probes, poor, choices=choices, chips=10)
crossbar.show(result)

mended = crossbar.compare(memory, probes, result.hardware, engine="native")
print(f"Agreement: {explanation.comparison.agreement:.0%} before, {mended.agreement:.0%} after")
