"""Softmax."""

from collections.abc import Sequence

from recaffe.layer import Blobs, Layer, Reads, register


@register("Softmax")
class Softmax(Layer):
    """y = exp(x) / Σ exp(x), summed along `axis`."""

    fields = ("softmax_param",)
    in_place = True
    backward_reads = Reads.TOPS
    replayable = True

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = bottom[0].axis(self.param.softmax_param.axis)
        super().reshape(bottom, top)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.backend.softmax(bottom[0].values, top[0].values, self.axis)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            y, dy = top[0].values, top[0].gradient
            self.backend.softmax_backward(y, dy, bottom[0].gradient, self.axis)
