"""Products and pooling."""

import numpy as np

from support.stateful.oracle.layer import Layer, along, total


def _taps(kernel, stride, positions):
    """For each tap of a window, the index of what it meets in a padded batch."""
    rows, columns = ((count - 1) * stride + 1 for count in positions)
    return [
        (..., slice(i, i + rows, stride), slice(j, j + columns, stride))
        for i in range(kernel)
        for j in range(kernel)
    ]


def _canvas(shape, kernel, stride, pad, positions, fill):
    """A padded batch that holds every window, and the index of the pictures in it."""
    sides = [max(n + 2 * pad, (p - 1) * stride + kernel) for n, p in zip(shape[2:], positions)]
    inside = (..., slice(pad, pad + shape[2]), slice(pad, pad + shape[3]))
    return np.full((*shape[:2], *sides), fill), inside


def gather(x, kernel, stride, pad, positions, fill=0.0):
    """The windows of `x`: taps by items by channels by positions."""
    canvas, inside = _canvas(x.shape, kernel, stride, pad, positions, fill)
    canvas[inside] = x
    return np.array([canvas[tap] for tap in _taps(kernel, stride, positions)])


def scatter(windows, kernel, stride, pad, shape):
    """The transpose of `gather`."""
    canvas, inside = _canvas(shape, kernel, stride, pad, windows.shape[3:], 0.0)
    for tap, part in zip(_taps(kernel, stride, windows.shape[3:]), windows):
        canvas[tap] += part
    return canvas[inside]


class Convolution(Layer):
    reads = "xw"

    def setup(self):
        self.window = tuple(self.options[name] for name in ("kernel_size", "stride", "pad"))
        self.groups = self.options["group"]

    def forward(self, x, w):
        y = self.product(*map(self.rounding.factor, (x[0], w[0])))
        return [self.rounding.sums(y + along(w[1], y) if w[1:] else y)]

    def backward(self, dy, x, y, w):
        dy = self.rounding.each(dy[0])
        dx, dw = self.gradients(*map(self.rounding.factor, (dy, x[0], w[0])))
        terms = [dw] + [total(dy, bias) for bias in w[1:]]
        return [self.rounding.sums(dx)], [self.rounding.sums(term) for term in terms]

    def product(self, x, w):
        kernel, stride, pad = self.window
        return self.correlate(x, w, [(n + 2 * pad - kernel) // stride + 1 for n in x.shape[2:]])

    def gradients(self, dy, x, w):
        return self.spread(dy, w, x.shape), self.filters(x, dy, w.shape)

    def correlate(self, x, w, positions):
        y = w.reshape(self.groups, len(w) // self.groups, -1) @ self._columns(x, positions)
        return y.reshape(len(x), len(w), *positions)

    def spread(self, y, w, shape):
        matrices = w.reshape(self.groups, len(w) // self.groups, -1).swapaxes(1, 2)
        columns = (matrices @ self._grouped(y)).reshape(*shape[:2], -1, *y.shape[2:])
        return scatter(columns.transpose(2, 0, 1, 3, 4), *self.window, shape)

    def filters(self, x, y, shape):
        columns = self._columns(x, y.shape[2:])
        return (self._grouped(y) @ columns.swapaxes(2, 3)).sum(0).reshape(shape)

    def _grouped(self, y):
        return y.reshape(len(y), self.groups, y.shape[1] // self.groups, -1)

    def _columns(self, x, positions):
        windows = gather(x, *self.window, positions).transpose(1, 2, 0, 3, 4)
        return windows.reshape(len(x), self.groups, -1, positions[0] * positions[1])


class Deconvolution(Convolution):
    def product(self, x, w):
        kernel, stride, pad = self.window
        sides = [stride * (n - 1) + kernel - 2 * pad for n in x.shape[2:]]
        return self.spread(x, w, (len(x), w.shape[1] * self.groups, *sides))

    def gradients(self, dy, x, w):
        return self.correlate(dy, w, x.shape[2:]), self.filters(dy, x, w.shape)


class InnerProduct(Layer):
    reads = "xw"

    def forward(self, x, w):
        rows = self.rounding.each(x[0]).reshape(len(x[0]), -1)
        rows, weights = map(self.rounding.factor, (rows, w[0]))
        return [self.rounding.sums(rows @ self._turned(weights).T + sum(w[1:]))]

    def backward(self, dy, x, y, w):
        dy = self.rounding.each(dy[0])
        gradient, rows, weights = map(self.rounding.factor, (dy, x[0], w[0]))
        dx = (gradient @ self._turned(weights)).reshape(rows.shape)
        dw = self._turned(gradient.T @ rows.reshape(len(dy), -1))
        return [self.rounding.sums(dx)], [dw] + [dy.sum(0) for _ in w[1:]]

    def _turned(self, w):
        return w.T if self.options["transpose"] else w


class Pooling(Layer):
    def setup(self):
        self.largest = self.options["pool"] == "MAX"
        self.steady = "xy" if self.largest else ""
        self.whole = "global_pooling" in self.options
        if not self.whole:
            self.window = tuple(self.options[name] for name in ("kernel_size", "stride", "pad"))

    def forward(self, x, w):
        if self.largest:
            return [self._windows(x[0]).max(0)]
        return [self._windows(self.rounding.each(x[0])).sum(0) / self._areas(x[0].shape)]

    def backward(self, dy, x, y, w):
        windows, dy = self._windows(x[0]), self.rounding.each(dy[0])
        if self.largest:
            taps = np.arange(len(windows)).reshape(-1, 1, 1, 1, 1)
            parts = dy * (taps == self.rounding.winner(windows))
        else:
            parts = np.broadcast_to(dy / self._areas(x[0].shape), windows.shape)
        if self.whole:
            return [np.moveaxis(parts, 0, 2).reshape(x[0].shape)], []
        return [scatter(parts, *self.window, x[0].shape)], []

    def _windows(self, x):
        if self.whole:
            return np.moveaxis(x.reshape(*x.shape[:2], -1, 1, 1), 2, 0)
        positions = [len(self._starts(n)) for n in x.shape[2:]]
        return gather(x, *self.window, positions, -np.inf if self.largest else 0.0)

    def _starts(self, side):
        """Where the windows start on a padded side."""
        kernel, stride, pad = self.window
        starts = np.arange(1 - (kernel - side - 2 * pad) // stride) * stride
        return starts[starts < side + pad] if pad else starts

    def _areas(self, shape):
        if self.whole:
            return shape[2] * shape[3]
        kernel, _, pad = self.window
        return np.outer(*(np.minimum(kernel, n + 2 * pad - self._starts(n)) for n in shape[2:]))
