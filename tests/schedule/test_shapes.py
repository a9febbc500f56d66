"""An op is refused when it is bound, before any kernel runs, if one of its shapes does not fit."""

import math

import numpy as np
import pytest
from support.kernels import backend_named

from recaffe.backends.protocol import OpError, Workspace
from recaffe.backends.storage import Storage
from recaffe.schedule import ops
from recaffe.schedule.attributes import Detection, PriorGrid, Response, Settings, Window
from recaffe.schedule.formula import (
    CHANNEL,
    ITEM_AND_CHANNEL,
    RESULT,
    Broadcast,
    Formula,
    per_channel,
    scalar,
)
from recaffe.schedule.program import Segment
from recaffe.schedule.values import BYTE, FLOAT, INDEX, Argument, Value

X, POOLED, Y, FILTERS = (2, 6, 5, 5), (2, 6, 3, 3), (2, 4, 3, 3), (4, 3, 3, 3)
WINDOW = Window((3, 3), (1, 1), (0, 0), (1, 1))


def examples(v):
    """An op of every kind, whose values `v(shape)` makes."""

    def ending(shape):
        return {
            "y": v(shape),
            "epilogue": Formula.of(RESULT * per_channel(v(shape[1:2])) + v(shape)),
        }

    def each(shape, names):
        return {name: v(shape) for name in names.split()}

    states = [
        prefix + name for prefix in ("", "new_") for name in ("weights", "gradients", "first")
    ]
    norm = "mean variance scale shift"
    return [
        ops.Map(
            formula=Formula.of(
                v(X)
                + per_channel(v((6,)))
                + scalar(v((1,)))
                + Broadcast(v(X[:2]), ITEM_AND_CHANNEL)
            ),
            y=v(X),
        ),
        ops.Sum(formula=Formula.of(v(X) * v(X)), span=CHANNEL, **each((6,), "total y")),
        ops.Dropout(ratio=0.5, seed=Argument("seed", 1, np.uint32), **each(X, "x y")),
        ops.Convolve(x=v(X), weights=v(FILTERS), window=WINDOW, groups=2, **ending(Y)),
        ops.Convolve(
            x=v(Y), weights=v(FILTERS), window=WINDOW, groups=2, transposed=True, **ending(X)
        ),
        ops.FilterGradient(x=v(X), dy=v(Y), window=WINDOW, groups=2, **each(FILTERS, "total y")),
        ops.MatrixProduct(a=v((3, 2)), b=v((3, 4)), a_transposed=True, **ending((2, 4))),
        ops.MatrixProduct(a=v((2, 3)), b=v((4, 3)), b_transposed=True, **each((2, 4), "total y")),
        ops.MaxPool(x=v(X), window=WINDOW, winners=v(POOLED, INDEX), **ending(POOLED)),
        ops.MaxPoolGradient(dy=v(POOLED), winners=v(POOLED, INDEX), window=WINDOW, **ending(X)),
        ops.AveragePool(x=v(X), window=WINDOW, **ending(POOLED)),
        ops.BatchNorm(x=v(X), eps=0.1, **each((6,), norm), **ending(X)),
        ops.BatchNormGradient(
            eps=0.1,
            ceiling=math.inf,
            **each(X, "x dy dx rectified"),
            **each((6,), f"{norm} dscale dshift scale_total shift_total"),
        ),
        ops.Lrn(response=Response(3, 1, 0.75, 1), **each(X, "x dy"), **ending(X)),
        ops.NarrowConvolve(x=v(X, BYTE), weights=v(FILTERS), window=WINDOW, groups=2, **ending(Y)),
        ops.NarrowAverage(x=v(X, BYTE), window=WINDOW, **ending(POOLED)),
        ops.WeightScales(weights=v(FILTERS), y=v(FILTERS[:1])),
        ops.GroupMeans(size=2, **each(X, "x dy"), **each(X[:2], "centre y")),
        ops.Softmax(x=v(X), **ending(X)),
        ops.SoftmaxGradient(**each(X, "probabilities dy y")),
        ops.Indices(
            x=v((3,)), limit=4, ignored=None, complaint=str, y=v((3,), INDEX), count=v((1,))
        ),
        ops.CrossEntropy(
            labels=v((3,), INDEX),
            class_weights=v((4,)),
            divisor=None,
            **each((1,), "count dy"),
            **each((3, 4), "probabilities y"),
        ),
        ops.View(x=v(X), y=v((2, 150))),
        ops.Copy(**each(X, "x y")),
        ops.Concat(parts=(v(POOLED), v(Y)), axis=1, y=v((2, 10, 3, 3))),
        ops.Slice(x=v((2, 10, 3, 3)), axis=1, pieces=(v(POOLED), v(Y))),
        ops.Shuffle(parts=(v(POOLED), v(Y)), groups=2, pieces=(v(Y), v(POOLED))),
        ops.Tile(x=v(X), axis=1, tiles=2, y=v((2, 12, 5, 5))),
        ops.Resize(x=v(X), nearest=True, y=v((2, 6, 10, 15))),
        ops.Unpool(complaint=str, transposed=True, values=v(X), **each(POOLED, "x y")),
        ops.Lookup(table=v((5, 4)), indices=v((3,), INDEX), y=v((3, 4))),
        ops.LookupGradient(dy=v((3, 4)), indices=v((3,), INDEX), **each((5, 4), "total y")),
        ops.Normalize(eps=0.1, **each(X, "x dy"), **ending(X)),
        ops.ArgMax(x=v(X), y=v((2, 1, 5, 5))),
        ops.PriorBoxes(
            grids=(PriorGrid((0.5,) * 12, (2, 3), (1, 1), (9, 9), False),), y=v((1, 2, 24))
        ),
        ops.RegionPool(
            x=v((2, 5)), scale=1, averages=False, complaint=str, dy=v(POOLED), **each(X, "image y")
        ),
        ops.Detect(
            offsets=v((2, 12)),
            scores=v((2, 3)),
            priors=v((1, 2, 12)),
            settings=Detection(),
            y=v((1, 1, 6, 7)),
        ),
        ops.Lstm(
            weights=v((20, 5)),
            **each((3, 2), "cont"),
            **each((2, 5), "h c"),
            **each((3, 2, 20), "x gates"),
            **each((3, 2, 5), "y cells fed"),
        ),
        ops.LstmGradient(
            weights=v((20, 5)),
            **each((3, 2), "cont"),
            **each((2, 5), "c dlast dc dfed"),
            **each((3, 2, 20), "dx gates"),
            **each((3, 2, 5), "dy cells"),
        ),
        ops.Crop(x=v(X), starts=(0, 2, 2, 2), y=v(Y)),
        ops.Permute(x=v(X), order=(0, 2, 3, 1), y=v((2, 5, 5, 6))),
        ops.Take(x=v(X), indices=v(POOLED, INDEX), y=v(POOLED)),
        ops.Constant(array=np.ones(6), y=v((2, 3))),
        ops.SquaredNorm(parts=(v(X),), y=v((1,))),
        ops.Average(
            share=Argument("share", 1, np.float32),
            settings=Argument("settings", len(Settings._fields), np.float32),
            **{name: (v(FILTERS),) for name in ("weights", "averages", "new_averages")},
            loss=v((1,)),
        ),
        ops.Update(
            rule="sgd",
            settings=Argument("settings", len(Settings._fields), np.float32),
            multipliers=((1.0, 1.0),),
            second=(),
            new_second=(),
            **{name: (v(FILTERS),) for name in states},
            **each((1,), "squared_norm loss"),
        ),
    ]


def is_free(op, value, axis):
    """Windows may stop short of an image or overhang it, and some inputs may have any size."""
    if isinstance(op, ops.Crop):
        return value is op.x
    if isinstance(op, ops.SquaredNorm):
        return value is not op.y
    if isinstance(op, ops.WeightScales):
        return axis > 0
    if isinstance(op, ops.RegionPool):
        return value is op.dy and axis > 1
    if isinstance(op, ops.Detect):
        return axis < 2 if value is op.priors else (value, axis) == (op.y, 2)
    if isinstance(op, ops.Unpool):
        return value is op.values and axis > 1
    if isinstance(op, ops.Lookup | ops.ArgMax):
        return (value, axis) == (op.inputs[0], 0 if isinstance(op, ops.Lookup) else 1)
    has_planes = hasattr(op, "window") or isinstance(op, ops.Take)
    images = [op.dy] if isinstance(op, ops.FilterGradient) else []
    return has_planes and axis > 1 and value in (getattr(op, "x", None), *images)


@pytest.mark.parametrize("name", ["cpu", "reference", "torch"])
def test_one_axis_too_long_is_refused(name):
    backend, shapes = backend_named(name), {}

    def new_value(shape, dtype=FLOAT):
        value = Value(lambda: shapes[value], len(shape), dtype)
        shapes[value] = shape
        return value

    for op in examples(new_value):
        loads = {value: Storage(np.float32) for value in op.inputs}
        stores = {Storage(np.float32): value for value in op.outputs}
        executable = backend.compile(Segment(loads, (op,), stores), Workspace())
        executable.bind()
        for value in op.inputs + op.outputs:
            shape = shapes[value]
            for axis in (axis for axis in range(len(shape)) if not is_free(op, value, axis)):
                shapes[value] = (*shape[:axis], shape[axis] + 1, *shape[axis + 1 :])
                with pytest.raises(OpError, match="do not fit together"):
                    executable.bind()
                    pytest.fail(f"{type(op).__name__} took {shapes[value]} for {shape}")
            shapes[value] = shape


def test_every_kind_of_op_is_tried():
    tried = {type(op) for op in examples(lambda shape, dtype=FLOAT: Value.of_shape(*shape))}
    bases = ops.Op, ops.Producer, ops.Checking
    kinds = {kind for base in bases for kind in base.__subclasses__()} - {*bases}
    kinds -= {ops.Narrow, ops.Widen}  # No backend sees these.
    assert tried == {kind for kind in kinds if kind.__module__.startswith(ops.__name__)}
