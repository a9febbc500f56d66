"""LayerNorm and GroupNorm: their formulas, their gradients, and their errors."""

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


@pytest.mark.parametrize(
    ("groups", "affine", "shape"),
    [
        (3, True, (2, 6, 3, 5)),
        (2, False, (2, 150, 2, 2)),
        (1, True, (3, 5)),
        (4, True, (1, 4, 1100)),
        (2, True, (2, 4, 2, 3, 2)),
    ],
)
def test_group_norm_and_its_gradients(groups, affine, shape):
    fields = f"group_norm_param {{ eps: 0.25 num_groups: {groups} affine: {int(affine)} }}"
    case = layer_case("GroupNorm", fields, [shape])
    x = case.bottoms[0].astype(float).reshape(shape[0], groups, -1)
    y = ((x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 0.25)).reshape(shape)
    blobs = build(case).layers[-1].blobs
    assert len(blobs) == 2 * affine
    if blobs:
        scale, shift = (b.values.read_host().reshape(-1, *[1] * len(shape[2:])) for b in blobs)
        y = y * scale + shift
    assert_close(forward(case)[0], y)
    check_layer(case)


def test_group_norm_is_accurate_far_from_zero():
    x = np.random.default_rng(0).normal(100, 1, (1, 4, 200, 200)).astype(np.float32)
    case = layer_case("GroupNorm", "group_norm_param { num_groups: 1 affine: false }", [x])
    exact = x.astype(float)
    assert_close(forward(case)[0], (exact - exact.mean()) / np.sqrt(exact.var() + 1e-5), 1e-5)


@pytest.mark.parametrize(
    ("fields", "shape", "cause"),
    [
        ("num_groups: 0", (2, 4), "must be positive"),
        ("", (2, 48, 2), "num_groups 32 does not divide"),
        ("num_groups: 1", (4,), "must have channels"),
        ("eps: nan", (2, 32), "eps must"),
    ],
)
def test_bad_groups_are_refused(fields, shape, cause):
    with pytest.raises(caffe.Error, match=cause):
        build(layer_case("GroupNorm", f"group_norm_param {{ {fields} }}", [shape]))
