"""Writes edges.onnx, a tiny convolutional model that tells an upright bar from a level one, and
pictures.npz with pictures (x) and their classes (y). It needs the onnx extra.
"""

import numpy as np
import onnx

onnx.save(
    onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        edges (float[N, 1, 5, 5] picture) => (float[N, 2] scores)
        <float[2, 1, 2, 2] kernels = {1, -1, 1, -1, 1, 1, -1, -1}, float[2, 2] mix = {1, -1, -1, 1}>
        {
            edges = Conv(picture, kernels)
            found = Relu(edges)
            strongest = GlobalMaxPool(found)
            flat = Flatten(strongest)
            scores = MatMul(flat, mix)
        }
    """),
    "edges.onnx",
)
upright = np.eye(5)[:4, None, :].repeat(5, axis=1)
pictures = np.concatenate([upright, upright.swapaxes(1, 2)])
np.savez("pictures.npz", x=pictures, y=["upright"] * 4 + ["level"] * 4)
print("Wrote edges.onnx and pictures.npz")
