"""Layers that work on each element, or on each channel."""

import numpy as np

from support.stateful.oracle.layer import Layer, along, total


class ReLU(Layer):
    def setup(self):
        self.slope = self.options.get("negative_slope", 0)
        self.reads, self.steady = ("y", "") if self.in_place else ("", "xy")

    def forward(self, x, w):
        return [np.where(x[0] > 0, x[0], self.slope * x[0])]

    def backward(self, dy, x, y, w):
        # The top has lost how near to the kink the bottom was, so ask the bottom if it is the same.
        unchanged = np.array_equal(self.forward(x, w)[0], y[0])
        above = self.rounding.positive(x[0] if unchanged else y[0])
        return [dy[0] * np.where(above, 1, self.slope)], []


class PReLU(Layer):
    reads = "xw"

    def forward(self, x, w):
        return [np.where(x[0] > 0, x[0], self.rounding.each(along(w[0], x[0]) * x[0]))]

    def backward(self, dy, x, y, w):
        dy = self.rounding.each(dy[0])
        dx = dy * np.where(self.rounding.positive(x[0]), 1, along(w[0], dy))
        return [dx], [total(dy * np.minimum(x[0], 0), w[0])]


class ELU(Layer):
    steady = "xy"

    def forward(self, x, w):
        below = self.rounding.each(np.exp(np.minimum(x[0], 0))) - 1
        return [np.where(x[0] >= 0, x[0], self.options["alpha"] * below)]

    def backward(self, dy, x, y, w):
        below = self.rounding.each(y[0]) + self.options["alpha"]
        return [dy[0] * np.where(self.rounding.positive(x[0]), 1, below)], []


class TanH(Layer):
    reads = "y"

    def forward(self, x, w):
        return [self.rounding.each(np.tanh(x[0]))]

    def backward(self, dy, x, y, w):
        return [dy[0] * (1 - y[0] ** 2)], []


class Sigmoid(Layer):
    reads = "y"

    def forward(self, x, w):
        return [self.rounding.each(1 / (1 + np.exp(-x[0])))]

    def backward(self, dy, x, y, w):
        return [dy[0] * y[0] * (1 - y[0])], []


class Power(Layer):
    def setup(self):
        self.power, self.scale = self.options["power"], self.options["scale"]
        self.reads = "" if self.power == 1 else "x"

    def forward(self, x, w):
        return [self._base(x[0]) ** self.power]

    def backward(self, dy, x, y, w):
        return [dy[0] * self.power * self.scale * self._base(x[0]) ** (self.power - 1)], []

    def _base(self, x):
        return self.options["shift"] + self.rounding.each(self.scale * x)


class AbsVal(Layer):
    reads = "x"

    def forward(self, x, w):
        return [np.abs(x[0])]

    def backward(self, dy, x, y, w):
        return [dy[0] * self.rounding.sign(x[0])], []


class Dropout(Layer):
    """Each pass draws a seed from the layer's stream, and hashes it with each element's index."""

    def setup(self):
        self.ratio, self.factors = self.options["dropout_ratio"], 1.0
        self.stream = np.random.default_rng(self.seeds) if self.training and self.ratio else None

    def forward(self, x, w):
        if self.stream is not None:
            seed = np.uint32(self.stream.integers(2**32))
            hashed = np.arange(x[0].size, dtype=np.uint32) * np.uint32(0x9E3779B1) + seed
            hashed = (hashed ^ (hashed >> 16)) * np.uint32(0x7FEB352D)
            hashed = (hashed ^ (hashed >> 15)) * np.uint32(0x846CA68B)
            kept = (hashed >> 8) >= round(self.ratio * 2**24)
            self.factors = kept.reshape(x[0].shape) / (1 - self.ratio)
        return [x[0] * self.factors]

    def peek(self, x, w):
        return x

    def backward(self, dy, x, y, w):
        return [dy[0] * self.factors], []


class Scale(Layer):
    reads = "xw"

    def forward(self, x, w):
        factor, *biases = x[1:] + w
        y = self.rounding.each(x[0] * along(factor, x[0], self.options["axis"]))
        return [y + sum(along(bias, y, self.options["axis"]) for bias in biases)]

    def backward(self, dy, x, y, w):
        (factor, *biases), axis = x[1:] + w, self.options["axis"]
        dy = self.rounding.each(dy[0])
        terms = [total(dy * x[0], factor, axis)] + [total(dy, bias, axis) for bias in biases]
        return [dy * along(factor, dy, axis), *terms[: len(x) - 1]], terms[len(x) - 1 :]


class Bias(Layer):
    def forward(self, x, w):
        return [self.rounding.each(x[0]) + along(w[0], x[0])]

    def backward(self, dy, x, y, w):
        return dy, [total(self.rounding.each(dy[0]), w[0])]


class Eltwise(Layer):
    def setup(self):
        self.operation = self.options["operation"]
        self.reads = "x" if self.operation == "PROD" else ""
        self.steady = "xy" if self.operation == "MAX" else ""

    def forward(self, x, w):
        if self.operation == "MAX":
            return [np.max(x, 0)]
        if self.operation == "PROD":
            return [self.rounding.each(np.prod(x, 0))]
        return [sum(self.rounding.each(c * each) for c, each in zip(self._coefficients(x), x))]

    def backward(self, dy, x, y, w):
        if self.operation == "MAX":
            order = [1, 0, *range(2, len(x))]  # Bottom 1 wins a tie with bottom 0.
            winner = self.rounding.winner(np.array([x[i] for i in order]))
            return [dy[0] * (winner == place) for place in order], []
        if self.operation == "PROD":
            return [dy[0] * np.prod(x[:i] + x[i + 1 :], 0) for i in range(len(x))], []
        return [c * dy[0] for c in self._coefficients(x)], []

    def _coefficients(self, x):
        return self.options.get("coeff", [1] * len(x))
