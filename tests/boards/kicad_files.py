"""Reads KiCad's files, with none of the code that writes them."""

import re

import networkx as nx

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[()]|[^\s()]+')
_TURNS = {"0": 1, "90": 1j, "180": -1, "270": -1j}


class Node(list):
    """An S-expression: its name, and then words and other nodes."""

    def all(self, name):
        return [child for child in self if isinstance(child, Node) and child[0] == name]

    def one(self, name):
        (child,) = self.all(name)
        return child

    def word(self, name):
        return self.one(name)[1]

    @property
    def properties(self):
        return {each[1]: each[2] for each in self.all("property")}


def parse(text):
    stack = [Node()]
    for token in _TOKEN.findall(text):
        if token == "(":
            stack.append(Node())
        elif token == ")":
            node = stack.pop()
            stack[-1].append(node)
        else:
            stack[-1].append(token.strip('"'))
    ((root,),) = stack
    return root


def place(node):
    """The point of an `at` or an `xy`, in micrometres."""
    return complex(round(1000 * float(node[1])), round(1000 * float(node[2])))


def placed_pins(schematic):
    """Each pin on the sheet: its symbol's fields, its number, and its point."""
    library = {each[1]: each for each in schematic.one("lib_symbols").all("symbol")}
    for symbol in schematic.all("symbol"):
        at = symbol.one("at")
        unit = library[symbol.word("lib_id")].all("symbol")[int(symbol.word("unit")) - 1]
        for pin in unit.all("pin"):
            # In a symbol y grows upwards, and on the sheet downwards.
            offset = (place(pin.one("at")) * _TURNS[at[3]]).conjugate()
            yield symbol.properties, int(pin.word("number")), place(at) + offset


def connections(schematic):
    """For each net, its pins as (reference, number), and the names that it is given."""
    graph = nx.Graph()
    for wire in schematic.all("wire"):
        graph.add_edge(*map(place, wire.one("pts").all("xy")))
    for label in schematic.all("label"):
        graph.add_edge(label[1], place(label.one("at")))
    for fields, number, point in placed_pins(schematic):
        if fields["Reference"].startswith("#PWR"):
            graph.add_edge(fields["Value"], point)
        elif not fields["Reference"].startswith("#"):
            graph.add_edge((fields["Reference"], number), point)
    return [
        (
            frozenset(each for each in net if isinstance(each, tuple)),
            {each for each in net if isinstance(each, str)},
        )
        for net in nx.connected_components(graph)
    ]
