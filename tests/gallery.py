"""The generated files of models/ and circuits/. To refresh them: python tests/gallery.py"""

import shutil
from pathlib import Path

import crossbar as cb
from crossbar.cli import main

ROOT = Path(__file__).parent.parent
TRAINED = {
    "three-neurons": "hopfield {m}/three-neurons.csv",
    "eight-neurons": "hopfield {m}/eight-neurons.csv --order continuous",
    "letters-hopfield": "hopfield {m}/letters.txt --storage projection",
    "bam-8x5": "bam {m}/bam-x.csv {m}/bam-y.csv",
    "xor": "backprop {m}/xor-inputs.csv {m}/xor-targets.csv --hidden 4",
    "letters-classifier": "perceptron {m}/letters.txt",
    "letters-sequence": "sequence {m}/letters.txt --storage projection",
}
NETLISTS = {"three-neurons": "three-neurons-probes.csv", "bam-8x5": "bam-probes.csv"}


def generate(root):
    """Write every generated file under `root`."""
    models = ROOT / "models"
    for name, line in TRAINED.items():
        arguments = [word.format(m=models) for word in line.split()]
        assert main(["train", *arguments, "-o", f"{root}/models/{name}.npz", "--overwrite"]) == 0
    for name, probes in NETLISTS.items():
        network = cb.load_network(root / "models" / f"{name}.npz")
        text = cb.netlist(network, cb.read_patterns(models / probes), "realistic")
        (root / "circuits").mkdir(exist_ok=True)
        (root / "circuits" / f"{name}.cir").write_text(text)

    network = cb.load_network(root / "models" / "eight-neurons.npz")
    result = cb.board(network, cb.read_patterns(models / "eight-neurons-probes.csv"), boards=0)
    folder = root / "circuits" / "eight-neuron-board"
    cb.write_board(result, folder, overwrite=True)
    for path in (folder / "report.html", folder / ".written.json", root / "models/.written.json"):
        path.unlink()
    shutil.rmtree(folder / "report-figures")


if __name__ == "__main__":
    generate(ROOT)
