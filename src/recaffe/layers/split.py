"""The layer that split insertion adds."""

from collections.abc import Sequence

from recaffe.layer import Blobs, Count, Layer, Reads, register


@register("Split")
class Split(Layer):
    """Every top is x. The gradient of x is the sum of theirs.

    A net inserts one after each top that is used more than once, so that every use has a diff of
    its own to overwrite.
    """

    top_count = Count(1, None)
    backward_reads = Reads.NOTHING
    passes_values_on = True
    replayable = True

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in top:
            blob.reshape(bottom[0].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        for blob in top:
            self.backend.copy(bottom[0].values, blob.values)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        branches = [blob.gradient for blob in top if not blob.gradient.storage.is_zero]
        if branches:
            self.backend.weighted_sum(branches, [1.0] * len(branches), bottom[0].gradient)
        else:
            bottom[0].gradient.clear()
