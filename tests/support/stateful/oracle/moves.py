"""Layers that supply values or move them about."""

import numpy as np

from support.stateful import contents
from support.stateful.oracle.layer import Layer


class Input(Layer):
    pass


class ImageData(Layer):
    dynamic = True

    def setup(self):
        self.position = 0

    def forward(self, x, w):
        tops = self.peek(x, w)
        self.position = (self.position + 1) % len(contents.PICTURE_SIZES)
        return tops

    def peek(self, x, w):
        transform = self.options["transform_param"]
        pixels = contents.picture(self.position).transpose(2, 0, 1)[None].astype(float)
        pixels = (pixels - transform["mean_value"]) * transform["scale"]
        return [pixels, np.full(1, float(self.position))]


class Split(Layer):
    view = True

    def forward(self, x, w):
        return x * self.top_count

    def backward(self, dy, x, y, w):
        return [sum(self.rounding.each(each) for each in dy)], []


class Reshape(Layer):
    view = True

    def forward(self, x, w):
        dims = self.options["shape"]["dim"]
        return [x[0].reshape([dim or x[0].shape[axis] for axis, dim in enumerate(dims)])]

    def backward(self, dy, x, y, w):
        return [dy[0].reshape(x[0].shape)], []


class Flatten(Reshape):
    def forward(self, x, w):
        return [x[0].reshape(len(x[0]), -1)]


class Permute(Layer):
    def forward(self, x, w):
        return [x[0].transpose(self.options["order"])]

    def backward(self, dy, x, y, w):
        return [dy[0].transpose(np.argsort(self.options["order"]))], []


class Concat(Layer):
    def forward(self, x, w):
        return [np.concatenate(x, self.options["axis"])]

    def backward(self, dy, x, y, w):
        axis = self.options["axis"]
        return np.split(dy[0], np.cumsum([each.shape[axis] for each in x[:-1]]), axis), []


class Slice(Layer):
    def forward(self, x, w):
        return np.split(x[0], self.options["slice_point"], 1)

    def backward(self, dy, x, y, w):
        return [np.concatenate(dy, 1)], []


class _Selection(Layer):
    """The top is a part of bottom 0, which bottom 1 helps to choose."""

    def forward(self, x, w):
        self.part = self.choose(*x)
        return [x[0][self.part]]

    def backward(self, dy, x, y, w):
        dx = np.zeros(x[0].shape)
        dx[self.part] = dy[0]
        return [dx, None], []


class Crop(_Selection):
    used = 1

    def choose(self, x, like):
        offset = self.options["offset"]
        return (..., *(slice(offset, offset + side) for side in like.shape[2:]))


class Filter(_Selection):
    dynamic = True

    def choose(self, x, selector):
        return selector != 0


class Python(_Selection):
    """Either class of `python_layers`."""

    dynamic = True

    def choose(self, x, knob):
        return (..., slice(int(knob[0]), None), slice(int(knob[0]), None))
