"""Reading an ONNX file and walking its graph. ONNX itself works out constants and shapes."""

from collections.abc import Sequence
from copy import deepcopy
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import CrossbarError, InputError, needs_extra, unknown
from crossbar.files.disk import PathLike, read_bytes
from crossbar.importers.assembly import Label, assemble, normalised
from crossbar.importers.check import check_points
from crossbar.importers.onnx_check import check_against
from crossbar.importers.onnx_operators import OPERATORS, Call
from crossbar.importers.tensors import MAX_WEIGHTS, Tensor
from crossbar.networks.calibration import calibrated
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto

MAX_NODES = 10_000

_MOVES = ("Identity", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Gather")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "Neg", "Max", "Min")
_ON_CONSTANTS = (
    *("Constant", "ConstantOfShape", "Expand", "Shape", "Concat", "Cast", "CastLike", "ReduceProd"),
    *_MOVES,
    *_ARITHMETIC,
)
_LOOK_UP = ("ArrayFeatureExtractor", "Gather")
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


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
    """
    with needs_extra("onnx"):
        import onnx
        from google.protobuf.message import DecodeError

    data = read_bytes(path)
    try:
        model = onnx.load_model_from_string(data)
        if not model.graph.node:
            raise DecodeError
        onnx.load_external_data_for_model(model, str(Path(path).parent))
    except DecodeError:
        raise InputError(f"{path}: not an ONNX model, or a damaged one") from None
    except (OSError, ValueError, TypeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: its weights in a file beside it do not load: {error}") from None
    try:
        with np.errstate(all="ignore"):
            _keep_only(model.graph, output or _main_output(model.graph))
            walk = _Walk(model, mean, std)
            result = walk.compute()
        network = assemble(walk.shape, result, "an ONNX model", classes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    names = None
    if isinstance(result, Label):
        names = result.names or tuple(map(str, range(len(network.classes))))
    points = check_points(network, calibration)
    try:
        check_against(model, network, walk.scaling, points, names)
    except CrossbarError as error:
        raise InputError(f"{path}: {error}") from None
    return network if calibration is None else calibrated(network, calibration)


def _main_output(graph: "GraphProto") -> str:
    from onnx import TensorProto as Type

    kinds = Type.INT64, Type.INT32, Type.STRING
    labels = [each for each in graph.output if each.type.tensor_type.elem_type in kinds]
    if len(names := [each.name for each in labels or graph.output]) != 1:
        raise InputError(f"it has the outputs {names}; choose one with --output")
    return str(names[0])


def _keep_only(graph: "GraphProto", output: str) -> None:
    """Cut the graph down to what `output` needs, with each node after those that feed it."""
    from onnx.helper import make_empty_tensor_value_info

    if len(graph.node) > MAX_NODES:
        raise InputError(f"it has over {MAX_NODES} nodes")
    makers = {name: k for k, node in enumerate(graph.node) for name in node.output if name}
    if output not in makers:
        raise unknown("output", output, map(str, list(makers)[-20:]))
    feeds: nx.DiGraph[int] = nx.DiGraph()
    feeds.add_nodes_from(range(len(graph.node)))
    for place, node in enumerate(graph.node):
        feeds.add_edges_from((makers[name], place) for name in node.input if name in makers)
    needed = feeds.subgraph({makers[output], *nx.ancestors(feeds, makers[output])})
    if not nx.is_directed_acyclic_graph(needed):
        raise InputError("its nodes feed each other in a loop")
    nodes = [deepcopy(graph.node[k]) for k in nx.lexicographical_topological_sort(needed)]
    used = {name for node in nodes for name in node.input}
    used -= {each.name for each in graph.initializer}
    inputs = [deepcopy(each) for each in graph.input if each.name in used]
    for part in (graph.node, graph.input, graph.output, graph.value_info):
        del part[:]
    graph.node.extend(nodes)
    graph.input.extend(inputs)
    graph.output.append(make_empty_tensor_value_info(output))


class _Walk:
    """The values of a graph's tensors, node by node.

    Attributes:
        shape: of the input, for one example.
        scaling: the input, as the user's mean and std make it of a probe.
    """

    def __init__(self, model: "ModelProto", mean: ArrayLike, std: ArrayLike) -> None:
        self._graph = graph = model.graph
        self._opsets = {each.domain: each.version for each in model.opset_import}
        self._opset = self._opsets.get("", self._opsets.get("ai.onnx", 7))
        self._stored = {each.name: each for each in graph.initializer}
        inputs = graph.input
        if len(inputs) != 1:
            raise InputError(
                f"it has the inputs {[each.name for each in inputs]}, and a network has one"
            )
        if self._opset < 7:
            raise InputError(f"it has opset {self._opset}; export it with 7 or later")
        self.shape = [each.dim_value for each in inputs[0].type.tensor_type.shape.dim]
        self._batch = 1
        if len(self.shape) > 1:
            self._batch, self.shape[0] = self.shape[0], 1
        if min(self.shape, default=0) < 1:
            raise InputError(
                "only the batch axis of its input may vary; export it with a fixed size"
            )
        self.scaling = normalised(self.shape, mean, std)
        self._values: dict[str, Any] = {"": None, inputs[0].name: self.scaling}

    def compute(self) -> Tensor | Label:
        name, needed = self._graph.output[0].name, self._graph.node
        supported = {*OPERATORS, *_ON_CONSTANTS, *_LOOK_UP}
        if strange := {
            f"{node.domain}.{node.op_type}" if node.domain not in _DOMAINS else str(node.op_type)
            for node in needed
            if node.op_type not in supported or node.domain not in _DOMAINS
        }:
            raise InputError(_unsupported(sorted(strange)))
        for node in needed:
            where = f"{node.op_type} node {node.name or node.output[0]!r}"
            try:
                results = self._run(node)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            except (
                ValueError,
                TypeError,
                LookupError,
                AttributeError,
                ArithmeticError,
                RuntimeError,
            ):
                raise InputError(f"{where}: its inputs or attributes do not fit together") from None
            outputs = results if isinstance(results, tuple) else (results,)
            self._values.update(pair for pair in zip(node.output, outputs, strict=False) if pair[0])
        if not isinstance(result := self._values.get(name), Tensor | Label):
            raise InputError(f"{name!r} is not computed from the input in a way that is supported")
        return result

    def _run(self, node: "NodeProto") -> Any:
        from onnx.helper import get_attribute_value
        from onnx.numpy_helper import to_array

        operator, values = node.op_type, self._values
        inputs = [values[k] if k in values else to_array(self._stored[k]) for k in node.input]
        if operator == "Shape" and isinstance(inputs[0], Tensor):
            inputs = [inputs[0].places]
        computed = [each for each in inputs if isinstance(each, Tensor | Label)]
        if not computed:
            return self._reference(node, inputs)
        if isinstance(label := computed[0], Label):
            if operator in _LOOK_UP and inputs[1] is label and not label.names:
                return Label(label.scores, tuple(map(_text, inputs[0].ravel().tolist())))
            if operator in ("Cast", *_MOVES) and inputs[0] is label:
                return label
            raise InputError("nothing but a class's name can follow a label")
        attributes = {each.name: _decoded(get_attribute_value(each)) for each in node.attribute}
        call = Call(inputs, attributes, self._opset, len(list(filter(None, node.output))))
        if operator in _MOVES:
            return call.x.moved(lambda places: self._moved(node, places, inputs[1:]))
        if operator not in OPERATORS:
            raise InputError(_unsupported([operator]))
        return OPERATORS[operator](call)

    def _moved(self, node: "NodeProto", places: np.ndarray, others: list[Any]) -> np.ndarray:
        if node.op_type == "Reshape" and self._batch > 1 and others[0][0] == self._batch:
            # A model exported with a fixed batch has its size in these constants.
            one = np.r_[1, others[0][1:]]
            others = [one] if one.min() < 1 or prod(one) == places.size else others
        return self._reference(node, [places, *others])

    def _reference(self, node: "NodeProto", inputs: list[Any]) -> np.ndarray:
        from onnx.helper import make_empty_tensor_value_info, make_graph
        from onnx.reference import ReferenceEvaluator

        if node.op_type not in _ON_CONSTANTS:
            raise InputError("none of its inputs depends on the model's input")
        if _result_size(node.op_type, [x for x in inputs if x is not None]) > MAX_WEIGHTS:
            raise InputError(f"its result has over {MAX_WEIGHTS} values")
        ends = (
            [make_empty_tensor_value_info(name) for name in names if name]
            for names in (node.input, node.output)
        )
        graph = make_graph([node], "one node", next(ends), next(ends))
        feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
        results: Any = ReferenceEvaluator(graph, opsets={"": self._opset}).run(None, feeds)
        return np.asarray(results[0])


def _result_size(operator: str, inputs: list[np.ndarray]) -> int:
    """A bound on the values that an operator makes of constants, before it makes them."""
    if operator in ("ConstantOfShape", "Expand"):
        return prod(inputs[-1].tolist()) * (inputs[0].size if operator == "Expand" else 1)
    if operator in _ARITHMETIC:
        return prod(np.broadcast_shapes(*(each.shape for each in inputs)))
    if operator == "Gather":
        return inputs[1].size * inputs[0].size // min(n for n in inputs[0].shape or (1,) if n)
    return sum(each.size for each in inputs)


def _unsupported(names: list[str]) -> str:
    return (
        f"the operator{'s' * (len(names) > 1)} {', '.join(map(repr, names[:10]))} "
        f"{'are' if names[1:] else 'is'} not supported; a crossbar runs matrix products and "
        "convolutions, with ReLU, sigmoid, tanh and pooling between them"
    )


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decoded, value))
    return _text(value) if isinstance(value, bytes) else value
