"""One node's use of an ONNX operator. A batch has one example here."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from crossbar.errors import InputError
from crossbar.networks.importers.assembly import PredictedClass
from crossbar.networks.importers.tensors import Tensor
from crossbar.numeric import Floats, finite

USE_PYTORCH = "crossbar.torch.convert takes any PyTorch model"


class Call(NamedTuple):
    """One node's use of an operator.

    Attributes:
        inputs: each is a `Tensor`, a `PredictedClass`, a constant array, or None if it is left out.
        opset: the version of ONNX's operators that the model uses.
        output_count: the number of outputs that the node names.
    """

    inputs: list[Any]
    attributes: dict[str, Any]
    opset: int
    output_count: int

    @property
    def x(self) -> Tensor:
        """The first input, which must be the only one that is not a constant."""
        first, *others = self.inputs
        others_are_traced = any(isinstance(other, Tensor | PredictedClass) for other in others)
        if not isinstance(first, Tensor) or others_are_traced:
            raise InputError(f"only its first input may depend on the model's input; {USE_PYTORCH}")
        return first

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def operand(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """The input at `index`, or else the attribute that older opsets have in its place."""
        if index < len(self.inputs) and self.inputs[index] is not None:
            return self.inputs[index]
        return self.attribute(attribute, default)

    def weights(self, index: int, default: float | None = None) -> Floats:
        """The constant input at `index`, as finite floats."""
        return finite(self.operand(index, default=default), "its weights")


Operators = Mapping[str, Callable[[Call], Any]]
"""For each operator, the function that gives a node's first output, or a tuple of several."""
