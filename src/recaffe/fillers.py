"""Fillers: the rules that give parameters, and DummyData's tops, their first values."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.schedule.values import Shape

Generator: TypeAlias = "np.random.Generator"


def check_filler(filler: pb.FillerParameter, shape: Shape) -> None:
    """Raise `Error` unless the filler can fill a blob of this shape."""
    kind = filler.type
    if kind not in FILLERS:
        hint = did_you_mean(kind, FILLERS) or f" The types are {', '.join(FILLERS)}."
        raise Error(f"there is no filler type {kind!r}.{hint}")
    if kind == "uniform" and not filler.min <= filler.max:
        raise Error(f"the uniform filler's min, {filler.min:g}, is above its max, {filler.max:g}")
    if kind == "gaussian" and not filler.std >= 0:
        raise Error(f"the gaussian filler's std is {filler.std:g}, but cannot be negative")
    if kind == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise Error(f"the bilinear filler needs 4 axes and a square kernel, not the shape {shape}")
    if filler.sparse != -1:
        if kind != "gaussian":
            raise Error(f"only the gaussian filler can be sparse, not the {kind} filler")
        if not 0 <= filler.sparse <= _size(shape, 0):
            raise Error(
                f"the filler's sparse is {filler.sparse}, but must be between 0 and the number of "
                f"outputs, {_size(shape, 0)}"
            )


def fill(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """A new float32 array of values, for a filler and shape that `check_filler` accepts."""
    if 0 in shape:
        return np.zeros(shape, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        return FILLERS[filler.type](filler, shape, rng)


def _constant(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """Every element is `value`."""
    return np.full(shape, filler.value, np.float32)


def _uniform(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """Uniform between `min` and `max`."""
    return _between(filler.min, filler.max, shape, rng)


def _gaussian(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """Normal with `mean` and `std`. With `sparse`, each is kept with chance sparse / shape[0]."""
    values = _normal(filler.std, shape, rng)
    if filler.mean:
        values += filler.mean
    if filler.sparse >= 0:
        values *= rng.random(shape, np.float32) < filler.sparse / _size(shape, 0)
    return values


def _positive_unitball(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """Positive values that sum to 1 for each index on axis 0."""
    rows = _between(1.0, 0.0, shape, rng).reshape(_size(shape, 0), -1)  # Never 0, nor is a sum.
    rows /= rows.sum(axis=1, keepdims=True)
    return rows.reshape(shape)


def _xavier(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """Uniform within ±sqrt(3 / n), where `variance_norm` chooses the fan n."""
    bound = math.sqrt(3 / _fan(filler, shape))
    return _between(-bound, bound, shape, rng)


def _msra(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """Normal with deviation sqrt(2 / n), where `variance_norm` chooses the fan n."""
    return _normal(math.sqrt(2 / _fan(filler, shape)), shape, rng)


def _bilinear(filler: pb.FillerParameter, shape: Shape, rng: Generator) -> np.ndarray:
    """The kernel of bilinear upsampling, for every pair of channels."""
    size = shape[-1]
    taps = 1 - np.abs(np.arange(size) - (size - 1) / 2) / math.ceil(size / 2)
    return np.broadcast_to(np.outer(taps, taps), shape).astype(np.float32, order="C")


def _between(start: float, end: float, shape: Shape, rng: Generator) -> np.ndarray:
    values = rng.random(shape, np.float32)
    values *= end - start
    values += start
    return values


def _normal(deviation: float, shape: Shape, rng: Generator) -> np.ndarray:
    values = rng.standard_normal(shape, np.float32)
    values *= deviation
    return values


def _fan(filler: pb.FillerParameter, shape: Shape) -> float:
    # As in Caffe, axis 0 counts as the outputs and axis 1 as the inputs, whatever the layer.
    fan_in, fan_out = (math.prod(shape) / _size(shape, axis) for axis in (0, 1))
    if filler.variance_norm == pb.FillerParameter.AVERAGE:
        return (fan_in + fan_out) / 2
    return fan_out if filler.variance_norm == pb.FillerParameter.FAN_OUT else fan_in


def _size(shape: Shape, axis: int) -> int:
    return shape[axis] if axis < len(shape) else 1


FILLERS: dict[str, Callable[[pb.FillerParameter, Shape, Generator], np.ndarray]] = {
    "constant": _constant,
    "uniform": _uniform,
    "gaussian": _gaussian,
    "positive_unitball": _positive_unitball,
    "xavier": _xavier,
    "msra": _msra,
    "bilinear": _bilinear,
}
