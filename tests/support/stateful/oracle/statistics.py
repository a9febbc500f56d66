"""Layers that normalise or reduce, and the losses."""

import numpy as np

from support.stateful.oracle.layer import Layer, along, total

_EPS = 1e-5


class BatchNorm(Layer):
    def setup(self):
        self.on_batch = not self.options.get("use_global_stats", not self.training)
        self.steady = ("x" if self.in_place else "xy") if self.on_batch else "w"
        self.reads = "s"

    def forward(self, x, w):
        x = self.rounding.each(x[0])
        self.count = x.size // x.shape[1]
        if self.on_batch:
            self.mean = self.rounding.each(total(x, w[0]) / self.count)
            self.variance = total((x - along(self.mean, x)) ** 2, w[0]) / self.count
        else:
            self.mean, self.variance = (each / w[2] if w[2][0] else 0 * each for each in w[:2])
        self.deviation = along(self.rounding.each(np.sqrt(self.variance + _EPS)), x)
        self.normal = (x - along(self.mean, x)) / self.deviation
        return [self.normal]

    def updated(self, w):
        if not self.on_batch:
            return None
        unbiased = self.variance * self.count / max(self.count - 1, 1)
        fraction = self.options["moving_average_fraction"]
        return [fraction * old + new for old, new in zip(w, (self.mean, unbiased, 1))]

    def backward(self, dy, x, y, w):
        dy = dy[0]
        if self.on_batch:
            mean, slope = (along(total(t, w[0]) / self.count, dy) for t in (dy, dy * self.normal))
            dy = self.rounding.each(dy) - mean - self.rounding.each(slope) * self.normal
        return [dy / self.deviation], []


class LRN(Layer):
    steady = "xy"

    def forward(self, x, w):
        return [self.rounding.each(x[0] * self._scale(x[0]) ** -self.options["beta"])]

    def backward(self, dy, x, y, w):
        scale, beta = self._scale(x[0]), self.options["beta"]
        others = 2 * beta * x[0] * self._nearby(dy[0] * y[0] / scale)
        return [self.rounding.each(dy[0] * scale**-beta) - others], []

    def _scale(self, x):
        return self.options["k"] + self._nearby(x**2)

    def _nearby(self, x):
        size, channels = self.options["local_size"], np.arange(x.shape[1])
        band = np.abs(channels[:, None] - channels) <= size // 2
        return np.einsum("cd,ndhw->nchw", band * self.options["alpha"] / size, x)


def _softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


class Softmax(Layer):
    reads = "y"

    def forward(self, x, w):
        return [self.rounding.each(_softmax(x[0]))]

    def backward(self, dy, x, y, w):
        return [y[0] * (self.rounding.each(dy[0]) - (dy[0] * y[0]).sum(1, keepdims=True))], []


class Reduction(Layer):
    def setup(self):
        self.operation = self.options["operation"]
        self.reads = "x" if self.operation in ("ASUM", "SUMSQ") else ""

    def forward(self, x, w):
        terms = {"ASUM": np.abs, "SUMSQ": np.square}.get(self.operation, np.positive)(x[0])
        axes = tuple(range(self.options["axis"], terms.ndim))
        return [self.rounding.each(terms).sum(axes) * self._factor(terms)]

    def backward(self, dy, x, y, w):
        slopes = {"ASUM": self.rounding.sign, "SUMSQ": lambda x: 2 * x}
        slope = slopes.get(self.operation, np.ones_like)(x[0])
        return [along(dy[0], slope, 0) * slope * self._factor(slope)], []

    def _factor(self, x):
        count = np.prod(x.shape[self.options["axis"] :]) if self.operation == "MEAN" else 1
        return self.options["coeff"] / count


class EuclideanLoss(Layer):
    reads = "s"

    def forward(self, x, w):
        self.difference = self.rounding.each(x[0]) - x[1]
        return [(self.difference**2).sum() / (2 * len(x[0]))]

    def backward(self, dy, x, y, w):
        dx = dy[0] * self.difference / len(x[0])
        return [dx, -dx], []


class SoftmaxWithLoss(Layer):
    reads = "s"

    def forward(self, x, w):
        self.chances = self.rounding.each(_softmax(x[0]))
        chosen = (self.chances * self._marks(x)).sum(1)
        return [-np.log(np.maximum(chosen, np.finfo(np.float32).tiny)).sum() / self._divisor(x)]

    def backward(self, dy, x, y, w):
        return [dy[0] * (self.chances - self._marks(x)) / self._divisor(x), None], []

    def _marks(self, x):
        labels = x[1].reshape(len(x[0]), 1, *x[0].shape[2:])
        return labels == along(np.arange(x[0].shape[1]), x[0])

    def _divisor(self, x):
        return x[1].size if self.options["normalize"] else len(x[0])
