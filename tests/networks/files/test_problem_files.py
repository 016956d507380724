"""Every form of a graph or a QUBO gives the same problem."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import mmwrite
from scipy.sparse import coo_array

import crossbar as cb

PATH = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
"""Three nodes in a row, and one alone."""
Q = np.array([[-1, 2, 0], [2, -2, 2], [0, 2, -1]])
QBSOLV = "c tiny\np qubo 0 3 3 2\n0 0 -1\n1 1 -2\n2 2 -1\nc couplers\n0 1 4\n1 2 4\n"
BIQ_MAC = "3 5\n1 1 -1\n2 2 -2\n3 3 -1\n1 2 2\n2 3 2\n"


def text(content):
    return lambda path: Path(path).write_text(content)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.col", text("c FILE: of mine\np edge 4 2\ne 1 2\ne 2 3\n")),
        ("g.col", text("p col 4 2\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n")),
        ("g.mtx", lambda path: mmwrite(path, coo_array(PATH))),
        ("g.mtx", lambda path: mmwrite(path, coo_array(PATH), field="pattern")),
        ("g.mtx", lambda path: mmwrite(path, PATH)),
        ("g.txt", lambda path: np.savetxt(path, PATH, "%d")),
        ("g.txt", lambda path: np.savetxt(path, np.triu(PATH))),
        ("g.csv", lambda path: pd.DataFrame(PATH, list("abcd"), list("abcd")).to_csv(path)),
        ("g.csv", lambda path: pd.DataFrame(PATH).to_csv(path)),
        ("g.csv", lambda path: pd.DataFrame(PATH).to_csv(path, index=False)),
        ("g.npy", lambda path: np.save(path, PATH)),
    ],
)
@pytest.mark.usefixtures("cli")
def test_forms_of_a_graph_with_a_lone_node(name, write):
    write(name)
    assert_array_equal(nx.to_numpy_array(cb.read_graph(name)), PATH)


def test_a_triangles_matrix_is_not_three_edges(cli):
    Path("g").write_text("0 1 1\n1 0 1\n1 1 0")
    assert "Read g: 3 nodes and 3 edges (matrix)." in cli("maxcut g --runs 5")
    Path("g").write_text("0 1 1\n1 2 1\n2 3 1")
    assert cb.read_graph("g").graph["form"] == "edge list"
    Path("g").write_text("A,B,C\n0,1,0\n1,0,2\n0,2,0")
    assert cb.read_graph("g").size("weight") == 3
    Path("g").write_text('"","V1","V2"\n"1",5,6\n"2",6,7\n"3",7,8')
    assert list(cb.read_graph("g").edges) == [(5, 6), (6, 7), (7, 8)]


@pytest.mark.parametrize(
    "write",
    [
        text(QBSOLV),
        text(BIQ_MAC),
        text("# vartype=BINARY\n0 0 -1\n0 1 4\n1 1 -2\n1 2 4\n2 2 -1"),
        text(",c,a,b\na,0,-1,2\nb,2,2,-2\nc,-1,0,2"),
        lambda path: np.savetxt(path, Q, delimiter=","),
        lambda path: np.savetxt(path, 2 * np.triu(Q, 1) + np.diag(np.diag(Q)), "%d"),
    ],
)
def test_forms_of_a_qubo(cli, write):
    write("q")
    q = cb.read_qubo("q")
    assert_array_equal(q + q.T, 2 * Q)
    result = cli.json("qubo q --runs 20")
    assert result["value"] == np.array(result["bits"]) @ Q @ result["bits"] == -2


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("maxcut", QBSOLV, "crossbar qubo"),
        ("maxcut", BIQ_MAC, "crossbar qubo"),
        ("qubo", "p edge 2 1\ne 1 2", "crossbar maxcut"),
        ("maxcut", "p edge 3 3\ne 1 2\ne 2 3", "announces 3 edges"),
        ("maxcut", "p edge 3 1\ne 1 4", "not a node from 1 to 3"),
        ("maxcut", "0 1 0 0\n2 0 0 0\n0 0 0 1\n0 0 1 0", "another weight"),
        ("maxcut", "%%MatrixMarket matrix coordinate real general\n9999999 9999999 0", "8192"),
        ("qubo", "0 0 -1\n0 1 2\n1 1 -3", "--form matrix or --form list"),
        ("qubo", "2 2\n1 2 2\n2 1 5", "another value"),
        ("qubo", "1,2,3,4\n5,6,7,8", "a matrix is square"),
    ],
)
def test_another_kind_of_problem_or_a_broken_one_is_refused(cli, command, content, message):
    Path("p").write_text(content)
    assert message in cli.error(f"{command} p")
