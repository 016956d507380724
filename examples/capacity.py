"""Hopfield's capacity: retrieval collapses near 0.138 N patterns, and sooner on a poor chip."""

import numpy as np
from matplotlib.figure import Figure

import crossbar

NEURONS, PROBES = 600, 30
LOADS = np.arange(0.06, 0.221, 0.01)
CHIPS = {
    "circuit, ideal hardware": crossbar.preset("ideal"),
    "circuit, 8 levels, 20 % error": crossbar.Hardware().set(
        {"cell.levels": 8, "cell.programming_sigma": 0.2}
    ),
}

retrieved = {"ideal recall": []} | {name: [] for name in CHIPS}
rng = np.random.default_rng(0)
for load in LOADS:
    patterns = rng.choice([-1, 1], (round(load * NEURONS), NEURONS))
    memory, probes = crossbar.hopfield(patterns), patterns[:PROBES]
    results = [crossbar.compare(memory, probes, chip, engine="native") for chip in CHIPS.values()]
    traces = [results[0].ideal, *(result.circuit for result in results)]
    for curve, trace in zip(retrieved.values(), traces, strict=True):
        curve.append(np.mean((trace.outputs == probes).mean(axis=1) > 0.97))

figure = Figure((7, 3.8), layout="constrained")
ax = figure.subplots()
for (name, curve), style in zip(retrieved.items(), ["-", "o", "s--"], strict=True):
    ax.plot(LOADS, curve, style, label=name, markersize=5)
    print(f"{name}: half the patterns are lost by {LOADS[np.argmax(np.less(curve, 0.5))]:.2f} N")
ax.axvline(0.138, color="0.6", linewidth=1, label="0.138 N")
ax.set(xlabel=f"patterns / neurons ({NEURONS} neurons)", ylabel="share retrieved (97 % of bits)")
ax.legend(frameon=False, fontsize="small")
figure.savefig("capacity.png")
