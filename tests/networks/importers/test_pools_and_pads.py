"""Pools and pads, against the formulas in ONNX's specification."""

from math import ceil

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from onnx_models import Model

import crossbar as cb


def imported(folder, values, operator, *inputs, **attributes):
    """What the import of one node gives for a row of values."""
    model = Model(1, 1, len(values), opset=19).then("Conv", np.ones((1, 1, 1)))
    path = model.then(operator, *inputs, **attributes).save(folder / "m.onnx")
    return cb.recall(cb.import_onnx(path), [values]).outputs[0]


@settings(max_examples=30)
@given(
    st.tuples(st.integers(5, 9), st.integers(1, 3), st.integers(1, 3), st.integers(1, 2)),
    st.sampled_from(["SAME_UPPER", "SAME_LOWER"]),
    st.sampled_from(["max", "mean", "mean with padding"]),
    st.integers(0, 1),
)
def test_pools_with_automatic_padding(tmp_path_factory, sizes, auto_pad, kind, ceil_mode):
    length, kernel, stride, dilation = sizes
    values = np.sin(np.arange(length) ** 2)
    positions = ceil(length / stride)
    padding = max((positions - 1) * stride + (kernel - 1) * dilation + 1 - length, 0)
    before = padding // 2 if auto_pad == "SAME_UPPER" else ceil(padding / 2)
    places = stride * np.arange(positions)[:, None] + dilation * np.arange(kernel) - before
    windows = [values[each[(each >= 0) & (each < length)]] for each in places]
    assume(all(map(len, windows)))
    reduce = {"max": np.max, "mean": np.mean, "mean with padding": lambda x: x.sum() / kernel}[kind]
    attributes = {"kernel_shape": [kernel], "strides": [stride], "dilations": [dilation]}
    if kind != "max":
        attributes["count_include_pad"] = int(kind == "mean with padding")
    operator = "MaxPool" if kind == "max" else "AveragePool"
    folder = tmp_path_factory.mktemp("pool")
    outputs = imported(
        folder, values, operator, auto_pad=auto_pad, ceil_mode=ceil_mode, **attributes
    )
    assert_allclose(outputs, list(map(reduce, windows)), atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "pads", "wanted"),
    [
        ("constant", [1, 2], [9, 1, 2, 3, 4, 9, 9]),
        ("constant", [-1, -2], [2]),
        ("edge", [2, -1], [1, 1, 1, 2, 3]),
        ("reflect", [-1, 2], [2, 3, 4, 3, 2]),
        ("wrap", [-1, 2], [2, 3, 4, 2, 3]),
    ],
)
@pytest.mark.parametrize("axis", [2, -1])
def test_pads_on_chosen_axes_and_pads_that_crop(tmp_path, mode, pads, wanted, axis):
    assert_allclose(imported(tmp_path, [1, 2, 3, 4], "Pad", pads, 9.0, [axis], mode=mode), wanted)


def test_a_pad_that_crops_everything_is_refused(tmp_path):
    with pytest.raises(cb.InputError, match="leave nothing"):
        imported(tmp_path, [1, 2, 3], "Pad", [0, 0, -3, 0, 0, 1])
