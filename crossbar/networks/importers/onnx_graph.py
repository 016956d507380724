"""Reading an ONNX file and tracing its graph. ONNX itself works out constants and shapes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import Advice, InputError, needs_extra, prefixed, unknown
from crossbar.io.disk import PathLike, read_bytes
from crossbar.networks.calibration import calibrated
from crossbar.networks.importers.assembly import PredictedClass, assemble, normalised_input
from crossbar.networks.importers.check_inputs import check_inputs
from crossbar.networks.importers.onnx_call import USE_PYTORCH, Call
from crossbar.networks.importers.onnx_check import check_against
from crossbar.networks.importers.onnx_operators import OPERATORS
from crossbar.networks.importers.onnx_patches import misread_pads
from crossbar.networks.importers.tensors import MAX_WEIGHTS, Tensor
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto

MAX_NODES = 10_000
_OLDEST_OPSET = 7

_REARRANGING = (
    *("Identity", "Reshape", "Flatten", "Transpose"),
    *("Squeeze", "Unsqueeze", "Slice", "Gather"),
)
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "Neg", "Max", "Min")
_ON_CONSTANTS = (
    *("Constant", "ConstantOfShape", "Expand", "Shape", "Concat", "Cast", "CastLike", "ReduceProd"),
    *_REARRANGING,
    *_ARITHMETIC,
)
"""The operators that are evaluated at once when all their inputs are constants."""
_LOOK_UP = ("ArrayFeatureExtractor", "Gather")
"""The operators that turn the number of a class into its name."""
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_MALFORMED_NODE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
)


def import_onnx(
    path: PathLike,
    *,
    output: str | None = None,
    classes: Sequence[str] = (),
    mean: ArrayLike = 0.0,
    std: ArrayLike = 1.0,
    calibration: PatternsLike | None = None,
) -> Network:
    """The network in an ONNX file. A probe is the model's input for one example, flattened.

    The model itself is run on some inputs, and the import is refused unless both agree.

    Args:
        output: the tensor to compute. By default the model's label, or else its only output.
        classes: names for the outputs, which makes it a classifier.
        mean, std: the model gets (probe − mean) / std; scalars, or one for each channel.
        calibration: typical inputs, whose ranges and statistics the network keeps.

    Example:
        >>> network = crossbar.import_onnx(
        ...     "edges.onnx", classes=["upright", "level"]
        ... )  # doctest: +SKIP
    """
    model = _load_model(path)
    with prefixed(f"{path}: "):
        with np.errstate(all="ignore"):
            _prune(model.graph, output or _main_output(model.graph))
            tracer = _Tracer(model, mean, std)
            result = tracer.trace()
        network = assemble(tracer.input_shape, result, "an ONNX model", classes)
    class_names = None
    if isinstance(result, PredictedClass):
        class_names = result.names or tuple(map(str, range(len(network.classes))))
    probes = check_inputs(network, calibration)
    with prefixed(f"{path}: "):
        check_against(model, network, tracer.model_input, probes, class_names)
    return network if calibration is None else calibrated(network, calibration)


def external_weights(path: PathLike) -> set[Path]:
    """The files beside a model in which it keeps weights."""
    graph = _load_model(path, with_weights=False).graph
    tensors = [*graph.initializer, *(each.t for node in graph.node for each in node.attribute)]
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return {Path(path).parent / entry.value for entry in entries if entry.key == "location"}


def _load_model(path: PathLike, with_weights: bool = True) -> "ModelProto":
    """The model in the file, by default with any weights that it keeps in files beside it."""
    with needs_extra("onnx"):
        import onnx
        from google.protobuf.message import DecodeError

    data = read_bytes(path)
    try:
        model = onnx.load_model_from_string(data)
        if not model.graph.node:
            raise DecodeError
        if with_weights:
            onnx.load_external_data_for_model(model, str(Path(path).parent))
    except DecodeError:
        raise InputError(f"{path}: not an ONNX model, or a damaged one") from None
    except (OSError, ValueError, TypeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: its weights in a file beside it do not load: {error}") from None
    return model


def _main_output(graph: "GraphProto") -> str:
    """The name of the graph's one label, or else of its only output."""
    from onnx import TensorProto

    label_types = (TensorProto.INT64, TensorProto.INT32, TensorProto.STRING)
    labels = [output for output in graph.output if output.type.tensor_type.elem_type in label_types]
    names = [output.name for output in labels or graph.output]
    if len(names) != 1:
        raise InputError(f"it has the outputs {names}", Advice("; choose one with {output}"))
    return str(names[0])


def _prune(graph: "GraphProto", output: str) -> None:
    """Cut the graph down, in place, to the nodes and the inputs that `output` needs."""
    from onnx.helper import make_empty_tensor_value_info

    nodes = [deepcopy(node) for node in _nodes_leading_to(graph, output)]
    used = {name for node in nodes for name in node.input}
    used -= {constant.name for constant in graph.initializer}
    inputs = [deepcopy(tensor) for tensor in graph.input if tensor.name in used]
    for part in (graph.node, graph.input, graph.output, graph.value_info):
        del part[:]
    graph.node.extend(nodes)
    graph.input.extend(inputs)
    graph.output.append(make_empty_tensor_value_info(output))


def _nodes_leading_to(graph: "GraphProto", output: str) -> list["NodeProto"]:
    """The nodes that `output` needs, each after those that feed it."""
    if len(graph.node) > MAX_NODES:
        raise InputError(f"it has over {MAX_NODES} nodes")
    producers = {}  # For the name of each tensor, the number of the node that computes it.
    for number, node in enumerate(graph.node):
        producers.update({name: number for name in node.output if name})
    if output not in producers:
        last_tensors = list(producers)[-20:]
        raise unknown("output", output, map(str, last_tensors))

    flow: nx.DiGraph[int] = nx.DiGraph()
    flow.add_nodes_from(range(len(graph.node)))
    for number, node in enumerate(graph.node):
        flow.add_edges_from((producers[name], number) for name in node.input if name in producers)
    last = producers[output]
    needed = flow.subgraph({last, *nx.ancestors(flow, last)})
    if not nx.is_directed_acyclic_graph(needed):
        raise InputError("its nodes feed each other in a loop")
    return [graph.node[number] for number in nx.lexicographical_topological_sort(needed)]


class _Tracer:
    """Follows a pruned graph node by node, for a batch of one example.

    Each of the graph's tensors becomes a traced `Tensor`, a `PredictedClass` or a constant array.

    Attributes:
        input_shape: the shape of the model's input for one example.
        model_input: the model's input, which the user's mean and std make of a probe.
    """

    def __init__(self, model: "ModelProto", mean: ArrayLike, std: ArrayLike) -> None:
        self._graph = model.graph
        self._initializers = {constant.name: constant for constant in model.graph.initializer}
        inputs = model.graph.input
        if len(inputs) != 1:
            names = [tensor.name for tensor in inputs]
            raise InputError(f"it has the inputs {names}, and a network has one")
        self._opset = _opset(model)
        sigmoids = [node for node in model.graph.node if node.op_type == "Sigmoid" and node.input]
        self._sigmoid_inputs = {name: node.input[0] for node in sigmoids for name in node.output}

        self.input_shape = [axis.dim_value for axis in inputs[0].type.tensor_type.shape.dim]
        self._exported_batch_size = 1
        if len(self.input_shape) > 1:
            self._exported_batch_size = self.input_shape[0]
            self.input_shape[0] = 1
        if min(self.input_shape, default=0) < 1:
            raise InputError(
                "only the batch axis of its input may vary; export it with a fixed size"
            )
        self.model_input = normalised_input(self.input_shape, mean, std)
        # An optional input that is left out has an empty name.
        self._values: dict[str, Any] = {"": None, inputs[0].name: self.model_input}

    def trace(self) -> Tensor | PredictedClass:
        """The graph's output."""
        _require_supported(self._graph.node)
        # A Shape reads no values.
        readers = Counter(
            name for node in self._graph.node if node.op_type != "Shape" for name in node.input
        )
        for node in self._graph.node:
            where = f"{node.op_type} node {node.name or node.output[0]!r}"
            try:
                returned = self._trace_node(node)
            except InputError as error:
                raise InputError(f"{where}: ", *error.args) from None
            except _MALFORMED_NODE_ERRORS:
                raise InputError(f"{where}: its inputs or attributes do not fit together") from None
            outputs = returned if isinstance(returned, tuple) else (returned,)
            for name, value in zip(node.output, outputs, strict=False):
                if isinstance(value, Tensor) and readers[name] > 1:
                    value = value.shared()
                if name:
                    self._values[name] = value
        name = self._graph.output[0].name
        result = self._values.get(name)
        if not isinstance(result, Tensor | PredictedClass):
            raise InputError(f"{name!r} is not computed from the input in a way that is supported")
        return result

    def _value(self, name: str) -> Any:
        from onnx.numpy_helper import to_array

        if name in self._values:
            return self._values[name]
        return to_array(self._initializers[name])

    def _trace_node(self, node: "NodeProto") -> Any:
        """The node's first output, or a tuple of several."""
        operator = node.op_type
        inputs = [self._value(name) for name in node.input]
        if operator == "Shape" and isinstance(inputs[0], Tensor):
            inputs = [inputs[0].elements]  # Any constant of that shape will do.
        traced = [value for value in inputs if isinstance(value, Tensor | PredictedClass)]
        if not traced:
            return self._evaluate(node, inputs)
        if isinstance(traced[0], PredictedClass):
            return _follow_label(operator, traced[0], inputs)
        output_count = len([name for name in node.output if name])
        call = Call(inputs, _attributes(node), self._opset, output_count)
        if operator in _REARRANGING:
            return call.x.rearranged(lambda elements: self._rearrange(node, elements, inputs[1:]))
        if operator == "Mul" and (gated := self._gated_by_its_sigmoid(node)):
            return self._value(gated).mapped("silu")
        if operator in ("MaxPool", "AveragePool") and (pads := misread_pads(call)):
            _spell_out_pads(node, pads)
        if operator not in OPERATORS:
            raise _unsupported([operator])
        return OPERATORS[operator](call)

    def _gated_by_its_sigmoid(self, product: "NodeProto") -> str | None:
        """The name of x, if the node gives x · sigmoid(x). That is how SiLU is exported."""
        first, second = product.input
        for x, gate in ((first, second), (second, first)):
            if self._sigmoid_inputs.get(gate) == x:
                return str(x)
        return None

    def _rearrange(self, node: "NodeProto", elements: np.ndarray, others: list[Any]) -> np.ndarray:
        """Apply the node to the numbers of a tensor's elements, with its other inputs."""
        batch_size = self._exported_batch_size
        if node.op_type == "Reshape" and batch_size > 1 and others[0][0] == batch_size:
            # A model that was exported with a fixed batch has the batch's size in its shapes.
            shape_for_one = np.r_[1, others[0][1:]]
            has_inferred_axis = shape_for_one.min() < 1
            if has_inferred_axis or prod(shape_for_one) == elements.size:
                others = [shape_for_one]
        return self._evaluate(node, [elements, *others])

    def _evaluate(self, node: "NodeProto", inputs: list[Any]) -> np.ndarray:
        """The node's output for constant inputs, from ONNX's reference evaluator."""
        from onnx.helper import make_empty_tensor_value_info, make_graph
        from onnx.reference import ReferenceEvaluator

        if node.op_type not in _ON_CONSTANTS:
            raise InputError("none of its inputs depends on the model's input")
        given = [value for value in inputs if value is not None]
        if _result_size(node.op_type, given) > MAX_WEIGHTS:
            raise InputError(f"its result has over {MAX_WEIGHTS} values")
        graph_inputs = [make_empty_tensor_value_info(name) for name in node.input if name]
        graph_outputs = [make_empty_tensor_value_info(name) for name in node.output if name]
        graph = make_graph([node], "one node", graph_inputs, graph_outputs)
        feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
        results: Any = ReferenceEvaluator(graph, opsets={"": self._opset}).run(None, feeds)
        return np.asarray(results[0])


def _opset(model: "ModelProto") -> int:
    """The version of ONNX's standard operators that the model uses."""
    versions = {opset.domain: opset.version for opset in model.opset_import}
    version = versions.get("", versions.get("ai.onnx", _OLDEST_OPSET))
    if version < _OLDEST_OPSET:
        raise InputError(f"it has opset {version}; export it with {_OLDEST_OPSET} or later")
    return version


def _follow_label(operator: str, label: PredictedClass, inputs: list[Any]) -> PredictedClass:
    """The label after a node that looks up its name, or that only changes its type or shape."""
    if operator in _LOOK_UP and inputs[1] is label and not label.names:
        names = inputs[0].ravel().tolist()
        return PredictedClass(label.scores, tuple(map(_text, names)))
    if operator in ("Cast", *_REARRANGING) and inputs[0] is label:
        return label
    raise InputError("nothing but a class's name can follow a label")


def _result_size(operator: str, inputs: list[np.ndarray]) -> int:
    """An upper bound on the size of an operator's result, to refuse it before it is allocated."""
    if operator == "ConstantOfShape":
        return prod(inputs[-1].tolist())
    if operator == "Expand":
        return prod(inputs[-1].tolist()) * inputs[0].size
    if operator in _ARITHMETIC:
        return prod(np.broadcast_shapes(*(array.shape for array in inputs)))
    if operator == "Gather":
        data, indices = inputs[:2]
        shortest_axis = min(length for length in data.shape or (1,) if length)
        return indices.size * data.size // shortest_axis
    return sum(array.size for array in inputs)


def _require_supported(nodes: Iterable["NodeProto"]) -> None:
    """Name all the unsupported operators in one error, before any node is traced."""
    supported = {*OPERATORS, *_ON_CONSTANTS, *_LOOK_UP}
    unsupported = set()
    for node in nodes:
        if node.domain not in _STANDARD_DOMAINS:
            unsupported.add(f"{node.domain}.{node.op_type}")
        elif node.op_type not in supported:
            unsupported.add(str(node.op_type))
    if unsupported:
        raise _unsupported(sorted(unsupported))


def _unsupported(operators: list[str]) -> InputError:
    listed = ", ".join(map(repr, operators[:10]))
    subject = f"operators {listed} are" if len(operators) > 1 else f"operator {listed} is"
    return InputError(f"the {subject} not supported in an ONNX import; {USE_PYTORCH}")


def _spell_out_pads(node: "NodeProto", pads: list[int]) -> None:
    """Replace a pool's `auto_pad`, in the model that the import is checked against."""
    from onnx.helper import make_attribute

    replaced = ("auto_pad", "ceil_mode", "pads")
    kept = [deepcopy(each) for each in node.attribute if each.name not in replaced]
    del node.attribute[:]
    node.attribute.extend([*kept, make_attribute("pads", pads)])


def _attributes(node: "NodeProto") -> dict[str, Any]:
    """The node's attributes by name, with text in place of bytes."""
    from onnx.helper import get_attribute_value

    return {entry.name: _decoded(get_attribute_value(entry)) for entry in node.attribute}


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decoded, value))
    return _text(value) if isinstance(value, bytes) else value


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
