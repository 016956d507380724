"""All the ONNX operators that can be traced."""

from typing import Final

from crossbar.networks.importers import onnx_activations, onnx_arithmetic, onnx_ml, onnx_patches
from crossbar.networks.importers.onnx_call import Operators

OPERATORS: Final[Operators] = {
    **onnx_arithmetic.OPERATORS,
    **onnx_patches.OPERATORS,
    **onnx_activations.OPERATORS,
    **onnx_ml.OPERATORS,
}
