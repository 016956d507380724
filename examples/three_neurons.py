"""The state-transition diagram of the three-neuron Hopfield memory, by energy."""

import networkx as nx
from matplotlib.figure import Figure

import crossbar

diagram = crossbar.transition_diagram(crossbar.hopfield([[1, -1, 1], [-1, 1, -1]]))
places = {}
for side, basin in enumerate(nx.weakly_connected_components(diagram)):
    bottom, *others = sorted(basin, key=lambda state: diagram.nodes[state]["energy"])
    for x, state in [(1, bottom), *enumerate(others)]:
        places[state] = (3.5 * side + x, diagram.nodes[state]["energy"])

figure = Figure((7, 3.5), layout="constrained")
ax = figure.subplots()
moves = nx.restricted_view(diagram, [], list(nx.selfloop_edges(diagram)))
nx.draw_networkx(
    moves, places, ax=ax, node_size=1300, node_color="#dbe7f5", font_family="monospace"
)
chances = {(a, b): f"{p:.2f}" for a, b, p in moves.edges(data="probability")}
nx.draw_networkx_edge_labels(moves, places, chances, ax=ax, rotate=False)
ax.set(ylabel="energy", ylim=(-2.6, 1.3))
ax.tick_params(left=True, labelleft=True)
figure.savefig("three_neurons.png")
print("Wrote three_neurons.png")
