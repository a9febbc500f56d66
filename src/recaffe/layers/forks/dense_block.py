"""A whole block of DenseNet as one layer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import CHANNEL, equal, maximum, per_channel, scalar, sqrt, where
from recaffe.schedule.values import Term, Value, late

_EPS = 1e-5
_MOST_TRANSITIONS = 200
_ONES = pb.FillerParameter(value=1)


class _Unit(NamedTuple):
    """Normalise, rectify and convolve. The last five are the indices of its parameters."""

    inputs: int
    outputs: int
    side: int
    filters: int
    scale: int
    shift: int
    mean: int
    variance: int

    @property
    def fields(self) -> dict[str, Any]:
        return {
            "window": Window((self.side,) * 2, (1, 1), (self.side // 2,) * 2, (1, 1)),
            "groups": 1,
        }


@register("DenseBlock")
class DenseBlock(Layer):
    """DenseNet's block, as in caffe_ocr: `numTransition` times, x = concat(x, conv(relu(norm(x)))).

    Each convolution is 3 by 3 without a bias, and gives `growthRate` channels. With `use_BC`, a
    1 by 1 of four times as many comes first, with a norm and relu of its own. A norm is a BatchNorm
    with a scale and a shift. The parameters are all 3 by 3 filters, then the first norms' scales,
    shifts, means and variances; the same five for the bottlenecks; and the weight of the sums.
    """

    fields = ("denseblock_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.denseblock_param
        count, growth = param.numTransition, param.growthRate
        self.channels, self.uses_batch = image_dims(bottom[0])[1], self.phase == pb.TRAIN
        check_positive(numTransition=count, growthRate=growth, channels=self.channels)
        if count > _MOST_TRANSITIONS:
            raise Error(f"numTransition is {count}, and the limit is {_MOST_TRANSITIONS}")
        if self.uses_batch and param.use_dropout and param.dropout_amount:
            raise Error("its dropout is not supported. Set use_dropout: false.")
        self.fraction, self.outputs = param.moving_average_fraction, self.channels + count * growth
        self.transitions: list[list[_Unit]] = []
        for index in range(count):
            inputs, at = self.channels + index * growth, range(index, 10 * count, count)
            if param.use_BC:
                narrow = _Unit(inputs, 4 * growth, 1, at[5], *at[1:5])
                self.transitions.append([narrow, _Unit(4 * growth, growth, 3, at[0], *at[6:])])
            else:
                self.transitions.append([_Unit(inputs, growth, 3, *at[:5])])
        self.units = [unit for units in self.transitions for unit in units]
        parameters: dict[int, Any] = {}
        for unit in self.units:
            shape = (1, unit.inputs, 1, 1)
            parameters |= {
                unit.filters: (
                    (unit.outputs, unit.inputs, unit.side, unit.side),
                    param.Filter_Filler,
                ),
                unit.scale: (shape, param.BN_Scaler_Filler),
                unit.shift: (shape, param.BN_Bias_Filler),
                unit.mean: (shape, None),
                unit.variance: (shape, _ONES),
            }
        for index in sorted(parameters):
            self.add_parameter(*parameters[index])
        self.weight_index = len(self.blobs)
        self.add_parameter((1,))
        self._sums = self.weight_index, *(i for u in self.units for i in (u.mean, u.variance))
        self.statistics = self._sums if self.uses_batch else ()

    def param_specs(self) -> Sequence[pb.ParamSpec]:
        """The statistics are not learned."""
        specs = [pb.ParamSpec() for _ in range(max(len(self.blobs), len(self.param.param)))]
        for spec, written in zip(specs, self.param.param, strict=False):
            spec.CopyFrom(written)
        for index in self._sums:
            specs[index].lr_mult = specs[index].decay_mult = 0
        return specs

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, channels, height, width = self.dims = image_dims(bottom[0])
        if channels != self.channels or 0 in (height, width):
            raise Error(f"it is for images of {self.channels} channels, not for {self.dims}")
        top[0].reshape(n, self.outputs, height, width)

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = g.bottom()
        for units in self.transitions:
            y = x
            for unit in units:
                y = self._forward(g, unit, y)
            like = self._like(units[0].inputs + units[-1].outputs)
            x = g.op(ops.Concat, like, parts=(x, y), axis=1, holds_parts=False)
        if self.uses_batch:
            g.set_parameter(self.weight_index, g.parameter(self.weight_index) * self.fraction + 1.0)
        return [x]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dx = g.dy()
        for units in reversed(self.transitions):
            pieces = self._like(units[0].inputs), self._like(units[-1].outputs)
            direct, dy = g.emit(ops.Slice, x=dx, axis=1, pieces=pieces).pieces
            for unit in reversed(units):
                dy = self._backward(g, unit, dy)
            dx = g.map(direct + dy)
        return [dx]

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        pixels = top[0].count // self.outputs
        return pixels * sum(self.blobs[unit.filters].count for unit in self.units)

    def _forward(self, g: Lowering, unit: _Unit, x: Value) -> Value:
        scale, shift = g.parameter(unit.scale), g.parameter(unit.shift)
        if self.uses_batch:
            found: Any = {name: Value.of_shape(unit.inputs) for name in ("mean", "variance")}
            op = g.emit(
                ops.BatchNorm, x=x, eps=_EPS, y=x.alike(), scale=scale, shift=shift, **found
            )
            sums = {unit.mean: op.mean, unit.variance: op.variance * late(self._unbiased)}
            for index, term in sums.items():
                g.set_parameter(index, g.parameter(index) * self.fraction + term)
            g.save(f"mean {unit.mean}", op.mean)
            g.save(f"variance {unit.mean}", op.variance)
            normalized: Term = op.y
        else:
            mean, std = self._stored(g, unit)
            normalized = (x - mean) * (per_channel(scale) / std) + per_channel(shift)
        active = g.map(maximum(normalized, 0.0))
        g.save(f"input {unit.mean}", x)
        g.save(f"active {unit.mean}", active)
        like, filters = self._like(unit.outputs), g.parameter(unit.filters)
        return g.op(ops.Convolve, like, x=active, weights=filters, **unit.fields)

    def _backward(self, g: Lowering, unit: _Unit, dy: Value) -> Value:
        x, active = (
            g.saved(f"{k} {unit.mean}", self._like(unit.inputs)) for k in ("input", "active")
        )
        fields = {"x": active, "dy": dy, **unit.fields}
        g.learn(
            unit.filters, lambda like, total: g.op(ops.FilterGradient, like, total=total, **fields)
        )
        filters, scale = g.parameter(unit.filters), g.parameter(unit.scale)
        spread = g.op(ops.Convolve, x, x=dy, weights=filters, transposed=True, **unit.fields)
        slopes = g.map(where(active > 0, spread, 0.0))
        g.learn_sum(unit.shift, lambda: slopes, CHANNEL)
        if not self.uses_batch:
            mean, std = self._stored(g, unit)
            g.learn_sum(unit.scale, lambda: slopes * (x - mean) / std, CHANNEL)
            return g.map(slopes * (per_channel(scale) / std))
        given: Any = {
            name: g.saved(f"{name} {unit.mean}", Value.of_shape(unit.inputs))
            for name in ("mean", "variance")
        }
        dx, dscale = self._like(unit.inputs), Value.of_shape(unit.inputs)
        g.emit(
            ops.BatchNormGradient,
            x=x,
            dy=slopes,
            eps=_EPS,
            scale=scale,
            dx=dx,
            dscale=dscale,
            **given,
        )
        g.learn(
            unit.scale, lambda like, total: g.map(dscale if total is None else total + dscale, like)
        )
        return dx

    def _stored(self, g: Lowering, unit: _Unit) -> tuple[Term, Term]:
        """The mean and the standard deviation."""
        weight = scalar(g.parameter(self.weight_index))
        share = where(equal(weight, 0.0), weight, 1 / weight)
        mean, variance = (per_channel(g.parameter(i)) * share for i in (unit.mean, unit.variance))
        return mean, sqrt(variance + _EPS)

    def _unbiased(self) -> float:
        count = math.prod(self.dims) // self.channels
        return count / (count - 1) if count > 1 else 1

    def _like(self, channels: int) -> Value:
        return Value(lambda: (self.dims[0], channels, *self.dims[2:]), 4)
