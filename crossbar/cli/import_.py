"""`crossbar import`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import Json, Model, Overwrite
from crossbar.cli.output import checked_writer, print_json, saved_network_json
from crossbar.errors import InputError, prefixed
from crossbar.networks.activations import ActivationName
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.networks.files.saved import save_network
from crossbar.networks.importers.onnx_graph import external_weights, import_onnx
from crossbar.networks.importers.weights import BiasPlace, Rows, from_weights, read_weights
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.numeric import counted, printable
from crossbar.report.summary import describe, field_rows

Numbers = Annotated[str, Parameter(allow_leading_hyphen=True)]


def command(
    file: Path,
    /,
    *more: Path,
    out: Model,
    calibration: Path | None = None,
    classes: str | None = None,
    mean: Numbers = "0",
    std: Numbers = "1",
    output: str | None = None,
    activation: ActivationName | None = None,
    output_activation: ActivationName | Literal["softmax"] | None = None,
    rows: Rows | None = None,
    bias: BiasPlace | None = None,
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Turn an ONNX model, or plain weights, into a network.

    Args:
        file: An .onnx model, or weights: .npz, .safetensors, .mat, .npy, or a table.
        more: Further weights in order, with each bias after its matrix.
        calibration: Typical inputs, such as the training set. The ranges and statistics that they
            give are saved with the network, and set the ranges of its chips.
        classes: Names for the outputs, between commas.
        mean: The model gets (probe - mean) / std. One number, or one for each channel.
        std: Such as 255, for a model that was trained on pixels from 0 to 1.
        output: ONNX: the tensor to compute, if the model has several outputs.
        activation: Plain weights: the activation of the hidden layers.
        output_activation: Plain weights: that of the last layer; linear by default.
        rows: Plain weights: what the rows of a matrix stand for, if the shapes do not tell.
        bias: Plain weights: each matrix holds its bias too, as its first or its last input.
    """
    is_onnx = file.suffix.lower() == ".onnx"
    read = [file, *more, calibration, mean, std, *(external_weights(file) if is_onnx else ())]
    checked_writer(out, inputs=read, overwrite=overwrite)
    if not calibration and (layout.skip or layout.label or layout.shape):
        raise InputError("--skip, --label and --shape describe the file of --calibration; give one")
    inputs = Inputs(layout)
    samples = inputs.calibration(calibration, None)
    common: dict[str, Any] = {
        "mean": inputs.vector(mean),
        "std": inputs.vector(std),
        "calibration": samples,
        "classes": [name.strip() for name in classes.split(",")] if classes else (),
    }
    if is_onnx:
        if more or activation or output_activation or rows or bias:
            raise InputError("an ONNX model is one file, and has its own activations and layout")
        network = import_onnx(file, output=output, **common)
        size = network[network.input].size
        inputs.note(file, f"a model of {counted(size, 'input')}, checked against its own answers")
    elif output:
        raise InputError("--output is for ONNX models; the file to write is -o")
    else:
        network = _import_weights(
            [file, *more],
            inputs,
            activation=activation,
            output_activation=output_activation or "linear",
            rows=rows,
            bias=bias,
            **common,
        )
    save_network(network, out, overwrite=overwrite)
    if json:
        details = {
            "digital": network.digital_steps,
            "calibrated": samples is not None,
            "inputs": inputs.lines,
        }
        print_json(saved_network_json(network, out) | details)
    else:
        inputs.show()
        _print_summary(network, out, samples)


def _import_weights(paths: list[Path], inputs: Inputs, **settings: Any) -> Network:
    """The network that `from_weights` makes of the arrays in the files, with these settings."""
    arrays = read_weights(paths, inputs.numbers)
    for path, found in zip(paths, arrays, strict=True):
        shapes = (f"{name} {'×'.join(map(str, each.shape))}" for name, each in found.items())
        inputs.note(path, ", ".join(shapes))
    with prefixed(f"{paths[0]}: "):
        return from_weights(arrays, **settings)


def _print_summary(network: Network, out: Path, samples: Patterns | None) -> None:
    """Say which parts of the network are crossbars, and where its ranges come from."""
    assert network.training
    print(f"Wrote {out}: {describe(network)}; {printable(network.training.summary, 300)}.")
    for name, size, how in field_rows(network):
        print(f"  {name:10} {size:>7}  {how}")
    digital = list(network.digital_steps)
    if network.classes:
        digital.append("the choice of the class")
    print(f"Digital: {', '.join(digital) or 'nothing'}.")
    if samples is None:
        print(
            "Ranges: none, so a chip takes its voltage ranges from its probes; see --calibration."
        )
    else:
        print(f"Ranges: from {counted(len(samples), 'calibration sample')}, which are not saved.")
