"""Operations that treat each channel alike: rectifiers, affine maps and normalisation."""

import math

import numpy as np

from recaffe.backends.arguments import BatchStatistics, Finish, Rectifier, Response
from recaffe.backends.reference.arrays import per_channel, sum_by_channel
from recaffe.backends.tensor import Tensor


def finished(x: np.ndarray, finish: Finish) -> np.ndarray:
    if finish.scale is not None:
        x = x * per_channel(finish.scale, x)
    if finish.shift is not None:
        x = x + per_channel(finish.shift, x)
    if finish.residual is not None:
        x = x + finish.residual.read()
    if finish.rectifier is not None:
        above = np.minimum(np.maximum(x, 0), finish.rectifier.ceiling)
        slope = _slope(finish.rectifier, x)
        x = above + slope * np.minimum(x, 0) if np.any(slope) else above
    return x


def _slope(rectifier: Rectifier, x: np.ndarray) -> np.ndarray | float:
    slope = rectifier.slope
    return per_channel(slope, x) if isinstance(slope, Tensor) else slope


def _unrectified(x: np.ndarray, dy: np.ndarray, rectifier: Rectifier) -> np.ndarray:
    dx = np.where(x > 0, dy, dy * _slope(rectifier, x))
    return dx if rectifier.ceiling == math.inf else np.where(x < rectifier.ceiling, dx, 0)


def _standardized(x: np.ndarray, statistics: BatchStatistics) -> tuple[np.ndarray, np.ndarray]:
    deviation = np.sqrt(per_channel(statistics.variance, x) + statistics.eps)
    return (x - per_channel(statistics.mean, x)) / deviation, deviation


def _sum_around(x: np.ndarray, size: int) -> np.ndarray:
    """For each channel, the sum over the `size` channels that it is the middle of."""
    total = x.copy()
    for distance in range(1, min(size // 2 + 1, x.shape[1])):
        total[:, distance:] += x[:, :-distance]
        total[:, :-distance] += x[:, distance:]
    return total


def _response_base(x: np.ndarray, response: Response) -> np.ndarray:
    return response.k + response.alpha / response.size * _sum_around(x * x, response.size)


class ChannelOperations:
    def apply(self, x: Tensor, y: Tensor, finish: Finish) -> None:
        y.assign(finished(x.read(), finish))

    def rectify_backward(
        self, x: Tensor, dy: Tensor, dx: Tensor, rectifier: Rectifier, dslope: Tensor | None
    ) -> None:
        if dslope is not None:
            sums = sum_by_channel(dy.read() * np.minimum(x.read(), 0))
            dslope.accumulate(sums if dslope.count == sums.size else sums.sum())
        dx.assign(_unrectified(x.read(), dy.read(), rectifier))

    def sum_channels(self, x: Tensor, factor: Tensor | None, sums: Tensor) -> None:
        sums.accumulate(sum_by_channel(x.read() if factor is None else x.read() * factor.read()))

    def batch_norm(self, x: Tensor, y: Tensor, statistics: BatchStatistics) -> None:
        values = x.read()
        count = max(x.count // max(x.shape[1], 1), 1)
        statistics.mean.assign(sum_by_channel(values) / count)
        centred = values - per_channel(statistics.mean, values)
        statistics.variance.assign(sum_by_channel(centred * centred) / count)
        finish = Finish(statistics.scale, statistics.shift, rectifier=statistics.rectifier)
        y.assign(finished(_standardized(values, statistics)[0], finish))

    def batch_norm_backward(
        self,
        x: Tensor,
        dy: Tensor,
        dx: Tensor,
        statistics: BatchStatistics,
        dscale: Tensor | None,
        dshift: Tensor | None,
    ) -> None:
        z, deviation = _standardized(x.read(), statistics)
        dz = dy.read()
        if statistics.rectifier is not None:
            scaled = finished(z, Finish(statistics.scale, statistics.shift))
            dz = _unrectified(scaled, dz, statistics.rectifier)
        if dscale is not None:
            dscale.accumulate(sum_by_channel(dz * z))
        if dshift is not None:
            dshift.accumulate(sum_by_channel(dz))
        dz = finished(dz, Finish(statistics.scale))
        count = max(x.count // max(x.shape[1], 1), 1)
        through_mean = sum_by_channel(dz).reshape(deviation.shape) / count
        through_variance = z * sum_by_channel(dz * z).reshape(deviation.shape) / count
        dx.assign((dz - through_mean - through_variance) / deviation)

    def lrn(self, x: Tensor, y: Tensor, response: Response) -> None:
        y.assign(x.read() * _response_base(x.read(), response) ** -response.beta)

    def lrn_backward(self, x: Tensor, dy: Tensor, dx: Tensor, response: Response) -> None:
        values = x.read()
        base = _response_base(values, response)
        direct = dy.read() * base**-response.beta
        around = _sum_around(direct * values / base, response.size)
        dx.assign(direct - 2 * response.alpha * response.beta / response.size * values * around)

    def softmax(self, x: Tensor, y: Tensor, axis: int) -> None:
        powers = np.exp(x.read() - x.read().max(axis, keepdims=True, initial=-math.inf))
        y.assign(powers / powers.sum(axis, keepdims=True))

    def softmax_backward(self, y: Tensor, dy: Tensor, dx: Tensor, axis: int) -> None:
        dx.assign(y.read() * (dy.read() - (y.read() * dy.read()).sum(axis, keepdims=True)))
