"""The report of a converted PyTorch model."""

from crossbar.numeric import counted, printable
from crossbar.report.document import Document
from crossbar.report.layers import layers_section
from crossbar.report.summary import cost_lines, describe_hardware, layer_table, mapping_text
from crossbar.studies.models import ModelComparison


def model_document(result: ModelComparison) -> Document:
    """The model's accuracy and cost, and the figures of each layer."""
    return Document(
        "Exact and analog model",
        model_headline(result),
        {"Layers": layer_table(result.layers)},
        lambda: [layers_section(result.layers)],
        result.hardware,
    )


def model_headline(result: ModelComparison) -> dict[str, str]:
    samples = counted(result.probes, "sample")
    lines = {
        "Model": printable(result.description, 100),
        "Hardware": describe_hardware(result.hardware, result.seed),
        "Ranges": str(result.ranges),
        "Mapping": mapping_text(result.mapping),
        "Engine": result.engine_name,
        "Agreement": f"{result.agreement:.1%} {result.criterion}; {samples}",
    }
    if result.ideal_accuracy is not None:
        lines["Ideal accuracy"] = f"{result.ideal_accuracy:.2%} {result.criterion}"
        lines["Circuit accuracy"] = f"{result.circuit_accuracy:.2%}"
    lines["Output error"] = f"{100 * result.relative_error:.3g}% of the outputs' rms"
    return lines | cost_lines(result.cost, "sample") | {"Note": " ".join(result.notes)}
