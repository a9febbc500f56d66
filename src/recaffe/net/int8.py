"""Lowering a layer that has an `int8_param`, in a net whose precision is int8."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.layers.convolution import Convolution
from recaffe.layers.inner_product import InnerProduct
from recaffe.lowering import Lowering
from recaffe.net.node import Node
from recaffe.precision import INT8
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import per_channel
from recaffe.schedule.levels import MOST_TERMS, Levels
from recaffe.schedule.values import BYTE, Value

_NO_WINDOW = Window((), (), (), ())


def lowering_of(layer: Any) -> type[Lowering]:
    is_rounded = layer.context.precision == INT8 and layer.param.int8_param.range
    return _Int8Lowering if is_rounded else Lowering


def rounds_weights(layer: Any) -> bool:
    """Whether the layer computes in integers, once its bottom has a range."""
    if not isinstance(layer, Convolution | InnerProduct):
        return False
    weights = layer.blobs[0]
    return len(weights.dims) <= 4 and weights.count // layer.outputs <= MOST_TERMS


def check_ranges(nodes: Sequence[Node]) -> None:
    """Raise if a layer's `int8_param` does not fit it."""
    for node in nodes:
        for fault in _faults(node):
            raise node.located(Error(f"{fault}. If the net has changed, quantize it again."))


def _faults(node: Node) -> Iterator[str]:
    layer, param = node.layer, node.layer.param.int8_param
    places = [each.bottom for each in param.range]
    if places and (not layer.is_lowered or node.shares_values):
        yield "a layer of this type cannot have an int8 range"
    for each in param.range:
        if each.bottom >= len(node.bottoms):
            yield f"it has an int8 range for bottom {each.bottom}, but {len(node.bottoms)} bottoms"
        if places.count(each.bottom) > 1:
            yield f"it has several int8 ranges for bottom {each.bottom}"
        if not (each.HasField("max") and -math.inf < each.min <= 0 <= each.max < math.inf):
            yield f"an int8 range needs finite min <= 0 <= max, not {each.min:g} to {each.max:g}"
    if count := len(param.bias_correction):
        if not (places and isinstance(layer, Convolution | InnerProduct)):
            yield "only a Convolution or InnerProduct with a range can have a bias_correction"
        elif count != layer.outputs:
            yield f"its bias_correction has {count} numbers, for {layer.outputs} outputs"
        elif not np.isfinite(param.bias_correction).all():
            yield "its bias_correction holds NaN or infinity"


class _Int8Lowering(Lowering):
    """Gives the layer its bottoms rounded, and turns its products of them into integer ones."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._param = self._layer.param.int8_param
        self._ranges = {r.bottom: Levels.of_range(r.min, r.max) for r in self._param.range}
        #: For each rounded bottom and each view of one: the same before rounding, and the levels.
        self._origins: dict[Value, tuple[Value, Levels]] = {}
        self.op = self._op

    def bottom(self, index: int = 0) -> Value:
        x, levels = super().bottom(index), self._ranges.get(index)
        if levels is None:
            return x
        y = self.builder.op(ops.Widen, x, x=self._bytes(x, levels), levels=levels)
        self._origins[y] = x, levels
        return y

    def _op(self, kind: type[ops.Op], like: Value, **fields: Any) -> Value:
        result: dict[str, Any] = {"y": like.alike()}
        op: Any = kind(**fields | result)
        read = op.a if kind is ops.MatrixProduct else fields.get("x")
        if read not in self._origins:
            return self.builder.op(kind, like, **fields)
        x, levels = self._origins[read]
        if kind is ops.AveragePool and not op.transposed and x.rank <= 4:
            own: Any = {"x": self._bytes(x, levels), "zero": levels.zero, "window": op.window}
            return self.map(self.builder.op(ops.NarrowAverage, like, **own) * levels.scale)
        if kind in (ops.Convolve, ops.MatrixProduct) and rounds_weights(self._layer):
            y = self._product(op, x, levels)
        else:
            y = self.builder.op(kind, like, **fields)
        if kind is ops.View:
            self._origins[y] = self.builder.op(kind, like, x=x), levels
        elif self._param.bias_correction:
            array = np.array(self._param.bias_correction, np.float32)
            correction = self.builder.op(ops.Constant, Value.of_shape(len(array)), array=array)
            y = self.map(y + per_channel(correction))
        return y

    def _product(self, op: Any, x: Value, levels: Levels) -> Value:
        if isinstance(op, ops.Convolve):
            weights: Any = {"weights": op.weights}
            shape: Any = {"window": op.window, "groups": op.groups}
        else:
            weights = {"weights": op.b, "by_input": not op.b_transposed}
            shape = {"window": _NO_WINDOW, "groups": 1}
        image = {"x": self._bytes(x, levels), "zero": levels.zero}
        sums = self.builder.op(ops.NarrowConvolve, op.y, **image, **weights, **shape)
        scales = self.builder.op(ops.WeightScales, Value.of_shape(self._layer.outputs), **weights)
        return self.map(sums * (per_channel(scales) * levels.scale))

    def _bytes(self, x: Value, levels: Levels) -> Value:
        return self.builder.op(ops.Narrow, x.alike(BYTE), x=x, levels=levels)
