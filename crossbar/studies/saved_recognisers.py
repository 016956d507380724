"""A folder of trained recognisers, with the glyphs that they were trained and tested on."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.io.arrays import damaged
from crossbar.io.disk import PathLike, read_text
from crossbar.networks.files.saved import load_network, network_archive
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.networks.rules.catalogue import CLASSIFIERS
from crossbar.studies.recognition import Recognition

INDEX = "glyphs.json"
VERSION = 1


class Recognisers(NamedTuple):
    """Networks by name, with the glyphs of their training and any that were kept for testing."""

    networks: dict[str, Network]
    training: Patterns
    unseen: Patterns | None


def recogniser_files(result: Recognition) -> dict[str, bytes]:
    """By file name, each network as `NAME.npz`, and an index with the glyphs as # and dots."""
    files = {f"{name}.npz": network_archive(each) for name, each in result.networks.items()}
    index = {"version": VERSION, "networks": list(result.networks)}
    for name in ("training", "unseen"):
        if glyphs := result.glyphs.get(name):
            rows = ["".join(row) for row in np.where(glyphs.values > 0, "#", ".")]
            index[name] = {"labels": glyphs.labels, "picture": glyphs.picture, "glyphs": rows}
    return files | {INDEX: json.dumps(index, indent=1).encode()}


def load_recognisers(folder: PathLike, only: Sequence[str] = ()) -> Recognisers:
    """Those that the folder's index lists. If `only` names networks, the others are left out."""
    path = Path(folder) / INDEX
    text = read_text(path)
    with damaged(path, "list of recognisers"):
        index = json.loads(text)
        if index["version"] != VERSION:
            raise InputError(f"{path}: it has format version {index['version']}; upgrade")
        names = [CLASSIFIERS[name].__name__ for name in index["networks"]]
        training = _saved_glyphs(index["training"], path)
        unseen = _saved_glyphs(index["unseen"], path) if "unseen" in index else None
    for name in only:
        if name not in names:
            raise InputError(f"{path}: {unknown('saved network', name, names)}")
    networks = {name: load_network(path.with_name(f"{name}.npz")) for name in only or names}
    return Recognisers(networks, training, unseen)


def _saved_glyphs(saved: dict[str, Any], path: Path) -> Patterns:
    ink = [[pixel == "#" for pixel in row] for row in saved["glyphs"]]
    picture = saved["picture"] and tuple(saved["picture"])
    return Patterns(np.where(ink, 1.0, -1.0), tuple(saved["labels"]), picture, str(path))
