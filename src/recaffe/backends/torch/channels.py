"""Operations that treat each channel alike: rectifiers, affine maps and normalisation."""

import math
import weakref
from typing import Any, NamedTuple

import torch

from recaffe.backends.arguments import BatchStatistics, Finish, Rectifier, Response
from recaffe.backends.tensor import Array, Tensor
from recaffe.backends.torch.arrays import DeviceArrays
from recaffe.backends.torch.host import on_host, reference

aten = torch.ops.aten


class _Normalized(NamedTuple):
    """What a forward batch_norm leaves for the backward one, beside the variance."""

    #: The variance's version, and the arguments that the rest is valid for.
    key: tuple
    #: Which library computed it, and what that saved: its meaning differs between them.
    library: int
    saved: tuple[Array, Array]
    reserve: Array
    #: The output shows where the rectifier was open, if it lives and has not been overwritten.
    output: weakref.ref
    output_version: int


class ChannelOperations(DeviceArrays):
    def apply(self, x: Tensor, y: Tensor, finish: Finish) -> None:
        read_again = finish.residual is not None and finish.residual.storage is x.storage
        in_place = x.storage is y.storage and not read_again
        self.store(y, self.finished(self.read(x), finish, in_place))

    def finished(self, x: Array, finish: Finish, in_place: bool = True) -> Array:
        """finish(x), in x itself or else in a new array."""
        out = x if in_place else None
        scale, shift = self._per_channel(finish.scale, x), self._per_channel(finish.shift, x)
        if scale is not None:
            x = out = torch.mul(x, scale, out=out)
        if shift is not None:
            x = out = torch.add(x, shift, out=out)
        if finish.residual is not None:
            x = out = torch.add(x, self.read(finish.residual), out=out)
        if finish.rectifier is not None:
            return self._rectified(x, finish.rectifier, out)
        return x.clone() if out is None else x

    def rectify_backward(
        self, x: Tensor, dy: Tensor, dx: Tensor, rectifier: Rectifier, dslope: Tensor | None
    ) -> None:
        values, gradient = self.read(x), self.read(dy)
        if dslope is not None:
            terms = gradient * values.clamp(max=0)
            self.add_to(dslope, terms.sum() if dslope.count == 1 else _sum_by_channel(terms))
        self.store(dx, self._unrectified(values, gradient, rectifier, dx.storage is dy.storage))

    def sum_channels(self, x: Tensor, factor: Tensor | None, sums: Tensor) -> None:
        terms = self.read(x) if factor is None else self.read(x) * self.read(factor)
        self.add_to(sums, _sum_by_channel(terms))

    def batch_norm(self, x: Tensor, y: Tensor, statistics: BatchStatistics) -> None:
        if _is_degenerate(x):
            on_host(reference.batch_norm, x, y, statistics)
        else:
            self.store(y, self._normalize(x, statistics)[0])

    def batch_norm_backward(
        self,
        x: Tensor,
        dy: Tensor,
        dx: Tensor,
        statistics: BatchStatistics,
        dscale: Tensor | None,
        dshift: Tensor | None,
    ) -> None:
        if _is_degenerate(x):
            on_host(reference.batch_norm_backward, x, dy, dx, statistics, dscale, dshift)
            return
        record: Any = statistics.variance.storage.derived.get(_Normalized)
        output = None if record is None else record.output()
        has_output = output is not None and output._version == record.output_version
        is_valid = record is not None and record.key == self._key(x, statistics)
        if not is_valid or (statistics.rectifier is not None and not has_output):
            output, record = self._normalize(x, statistics)
        gradient = self.read_image(dy)
        if statistics.rectifier is not None:
            in_place = dx.storage is dy.storage
            gradient = self._unrectified(output, gradient, statistics.rectifier, in_place)
        scale = self.read_vector(statistics.scale)
        if scale is None:  # without one, CUDA does not compute the shift's gradient
            scale = self.zeros(x.shape[1:2]) + 1
        wanted = [True, dscale is not None, dshift is not None]
        gradients = aten._batch_norm_impl_index_backward(
            record.library,
            self.read_image(x),
            gradient,
            scale,
            None,
            None,
            *record.saved,
            True,
            statistics.eps,
            wanted,
            record.reserve,
        )
        self.store(dx, gradients[0])
        self.add_to(dscale, gradients[1])
        self.add_to(dshift, gradients[2])

    def lrn(self, x: Tensor, y: Tensor, response: Response) -> None:
        values = self.read(x)
        self.store(y, _response_base(values, response).pow_(-response.beta).mul_(values))

    def lrn_backward(self, x: Tensor, dy: Tensor, dx: Tensor, response: Response) -> None:
        values = self.read(x)
        base = _response_base(values, response)
        direct = base.pow(-response.beta).mul_(self.read(dy))
        around = _sum_around(torch.div(values, base, out=base).mul_(direct), response.size)
        factor = -2 * response.alpha * response.beta / response.size
        self.store(dx, direct.addcmul_(values, around, value=representable(factor)))

    def softmax(self, x: Tensor, y: Tensor, axis: int) -> None:
        self.store(y, torch.softmax(self.read(x), axis))

    def softmax_backward(self, y: Tensor, dy: Tensor, dx: Tensor, axis: int) -> None:
        gradient = aten._softmax_backward_data(self.read(dy), self.read(y), axis, torch.float32)
        self.store(dx, gradient)

    def _per_channel(self, tensor: Tensor | None, like: Array) -> Array:
        if tensor is None:
            return None
        shape = () if tensor.count == 1 else (tensor.count,) + (1,) * (like.ndim - 2)
        return self.read(tensor).reshape(shape)

    def _slope(self, rectifier: Rectifier, like: Array) -> Array:
        slope = rectifier.slope
        return self._per_channel(slope, like) if isinstance(slope, Tensor) else slope

    def _rectified(self, x: Array, rectifier: Rectifier, out: Array) -> Array:
        ceiling = None if rectifier.ceiling == math.inf else rectifier.ceiling
        if rectifier.slope == 0:
            return torch.clamp(x, 0, ceiling, out=out)
        return x.clamp(max=0).mul_(self._slope(rectifier, x)).add_(x.clamp(0, ceiling))

    def _unrectified(self, x: Array, dy: Array, rectifier: Rectifier, in_place: bool) -> Array:
        if rectifier.slope != 0:
            dx = torch.where(x > 0, dy, dy * self._slope(rectifier, x))
        elif in_place:
            dx = aten.threshold_backward.grad_input(dy, x, 0, grad_input=dy)
        else:
            dx = aten.threshold_backward(dy, x, 0)
        return dx if rectifier.ceiling == math.inf else dx.masked_fill_(x >= rectifier.ceiling, 0)

    def _normalize(self, x: Tensor, statistics: BatchStatistics) -> tuple[Array, _Normalized]:
        # With a momentum of 1, the running statistics come back as this batch's own.
        mean, variance = self.zeros(x.shape[1:2]), self.zeros(x.shape[1:2])
        scale, shift = self.read_vector(statistics.scale), self.read_vector(statistics.shift)
        y, first, second, reserve, library = torch._batch_norm_impl_index(
            self.read_image(x), scale, shift, mean, variance, True, 1.0, statistics.eps, True
        )
        count = x.count // x.shape[1]
        self.store(statistics.mean, mean)
        self.store(statistics.variance, variance.mul_((count - 1) / count))
        if statistics.rectifier is not None:
            y = self._rectified(y, statistics.rectifier, y)
        key = self._key(x, statistics)
        record = _Normalized(key, library, (first, second), reserve, weakref.ref(y), y._version)
        statistics.variance.storage.derived[_Normalized] = record
        return y, record

    def _key(self, x: Tensor, statistics: BatchStatistics) -> tuple:
        return self, x.shape, statistics.variance.version, statistics.rectifier


def representable(number: float) -> float:
    """ATen refuses a finite factor that float32 cannot hold, where NumPy overflows."""
    return math.copysign(math.inf, number) if abs(number) > 3.4e38 else number


def _is_degenerate(x: Tensor) -> bool:
    """Whether a channel has fewer than the two values that an unbiased variance needs."""
    return x.count <= x.shape[1]


def _sum_by_channel(x: Array) -> Array:
    return x.sum((0, *range(2, x.ndim)))


def _sum_around(x: Array, size: int) -> Array:
    total = x.clone()
    for distance in range(1, min(size // 2 + 1, x.shape[1])):
        total[:, distance:].add_(x[:, :-distance])
        total[:, :-distance].add_(x[:, distance:])
    return total


def _response_base(x: Array, response: Response) -> Array:
    return _sum_around(x * x, response.size).mul_(response.alpha / response.size).add_(response.k)
