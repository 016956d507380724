"""`crossbar import`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from crossbar.cli import options
from crossbar.cli.options import Json, Model
from crossbar.errors import InputError
from crossbar.files.networks import save_network
from crossbar.importers.onnx_graph import import_onnx
from crossbar.importers.weights import Rows, from_weights, read_weights
from crossbar.networks.activations import ActivationName
from crossbar.networks.calibration import calibrated
from crossbar.report.summary import describe, field_rows, printable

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
    """
    options.check_output(out, file, *more, calibration)
    samples = options.read_calibration(calibration)
    common: dict[str, Any] = {"mean": options.vector(mean), "std": options.vector(std)}
    common["classes"] = [name.strip() for name in classes.split(",")] if classes else ()
    if file.suffix.lower() == ".onnx":
        if more or activation or output_activation or rows:
            raise InputError("an ONNX model is one file, and has its own activations and layout")
        network = import_onnx(file, output=output, **common)
    elif output:
        raise InputError("--output is for ONNX models; the file to write is -o")
    else:
        arrays, last = read_weights([file, *more]), output_activation or "linear"
        try:
            network = from_weights(
                arrays, activation=activation, output_activation=last, rows=rows, **common
            )
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    if samples is not None:
        network = calibrated(network, samples)
    save_network(network, out)
    if json:
        options.print_json(
            options.saved(network, out)
            | {"digital": network.digital_steps, "calibrated": samples is not None}
        )
        return
    assert network.training
    print(f"Wrote {out}: {describe(network)}; {printable(network.training.summary, 300)}.")
    for name, size, how in field_rows(network):
        print(f"  {name:10} {size:>7}  {how}")
    digital = [*network.digital_steps, *["the choice of the class"] * bool(network.classes)]
    print(f"Digital: {', '.join(digital) or 'nothing'}.")
    if samples is None:
        print(
            "Ranges: none, so a chip takes its voltage ranges from its probes; see --calibration."
        )
    else:
        print(f"Ranges: from {len(samples)} calibration samples, which are not saved.")
