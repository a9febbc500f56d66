"""The layer that split insertion adds."""

import operator
from collections.abc import Sequence

from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.combine import folded
from recaffe.lowering import Lowering
from recaffe.schedule.values import Value


@register("Split")
class Split(Layer):
    """Every top is x. The gradient of x is the sum of theirs.

    A net inserts one after each top that is used more than once, so that every use has a diff of
    its own to overwrite.
    """

    fields = ("split_param",)
    top_count = Count(1, None)
    backward_reads = Reads.NOTHING
    passes_values_on = keeps_shape = True

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in top:
            blob.reshape(bottom[0].dims)

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.bottom()] * len(g.top_blobs)

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        branches = [g.dy_unless_zero(index) for index in range(len(g.top_blobs))]
        terms = [branch for branch in branches if branch is not None]
        return [folded(g, operator.add, terms)] if terms else []
