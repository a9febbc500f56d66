"""ENet's dropout of whole channels, which its nets name as a Python layer."""

import ast
from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads
from recaffe.layers.forks.shapes import image_dims
from recaffe.layers.python import replaces
from recaffe.lowering import Lowering
from recaffe.schedule.formula import ITEM_AND_CHANNEL, Broadcast
from recaffe.schedule.values import Shape, Value


@replaces("spatial_dropout", "SpatialDropoutLayer")
class SpatialDropout(Layer):
    """y = x / (1 - p), or 0 with the probability p for each channel of each item.

    `param_str` is like "{'phase': 'TRAIN', 'p': '0.1'}". That phase counts, not the net's. Under
    any other nothing is dropped, but x is still divided, as it is in ENet.
    """

    in_place = True
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        text = self.param.python_param.param_str
        try:
            settings = ast.literal_eval(text.strip())
            self.active, self.ratio = settings["phase"] == "TRAIN", float(settings["p"])
            is_valid = len(settings) == 2 and 0 <= self.ratio < 1
        except (
            *(SyntaxError, ValueError, TypeError, LookupError),
            *(OverflowError, RecursionError, MemoryError),
        ):
            is_valid = False
        if not is_valid:
            raise Error(
                "the built-in spatial dropout needs a param_str like \"{'phase': 'TRAIN', 'p': "
                f"'0.1'}}\", with p at least 0 and below 1, but has {text!r}"
            )
        self.factor = 1 / (1 - self.ratio)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(image_dims(bottom[0]))

    def lower(self, g: Lowering) -> Sequence[Value]:
        if not self.active:
            return [g.map(g.bottom() * self.factor)]
        factors = g.draw("factors", self._like_factors(g), self._draw)
        return [g.map(g.bottom() * Broadcast(factors, ITEM_AND_CHANNEL))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        if not self.active:
            return [g.map(g.dy() * self.factor)]
        factors = g.saved("factors", self._like_factors(g))
        return [g.map(g.dy() * Broadcast(factors, ITEM_AND_CHANNEL))]

    def _like_factors(self, g: Lowering) -> Value:
        size = g.like_bottom().size
        return Value(lambda: size()[:2], 2)

    def _draw(self, shape: Shape) -> np.ndarray:
        return (self.rng.random(shape) >= self.ratio) * self.factor
