"""LayerNorm: its formula, its gradients, and its errors."""

import numpy as np
import pytest
from support.layers import assert_close, build, check_layer, forward, layer_case

import caffe


@pytest.mark.parametrize(
    ("fields", "shape", "axes"),
    [
        ("", (2, 11, 3, 2), (1,)),
        ("axis: -1", (2, 3, 5), (2,)),
        ("axis: 1 num_axes: -1", (2, 3, 2, 3), (1, 2, 3)),
        ("axis: 1 num_axes: 2 affine: false", (2, 3, 2, 3), (1, 2)),
    ],
)
def test_the_formula_and_its_gradients(fields, shape, axes):
    case = layer_case("LayerNorm", f"layer_norm_param {{ eps: 0.25 {fields} }}", [shape])
    x = case.bottoms[0].astype(float)
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.25)
    if blobs := build(case).layers[-1].blobs:
        sizes = [size if axis in axes else 1 for axis, size in enumerate(shape)]
        scale, shift = (blob.values.read_host().reshape(sizes) for blob in blobs)
        y = y * scale + shift
    assert bool(blobs) == ("affine" not in fields)
    assert_close(forward(case)[0], y)
    check_layer(case)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [("num_axes: 0", "must be positive"), ("num_axes: 3", "go beyond"), ("eps: -1", "eps must")],
)
def test_bad_fields_are_refused(fields, cause):
    with pytest.raises(caffe.Error, match=cause):
        build(layer_case("LayerNorm", f"layer_norm_param {{ {fields} }}", [(2, 3, 4)]))
