"""Multiplying by, and adding, an operand that covers some of the axes."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.backends.arguments import Finish
from recaffe.backends.tensor import Array, Shape, Tensor
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.roles import ChannelAffine, LearnedAffine, Role


class _Broadcasting(Layer, Role):
    """The operand is bottom 1 if there is one, and otherwise the first parameter."""

    bottom_count = Count(1, 2)
    replayable = True

    def _add_operand(self, param: Any, filler: pb.FillerParameter, bottom: Blobs) -> Shape:
        self.axis = param.axis
        self.fusable = len(bottom) == 1 and param.axis == param.num_axes == 1
        self.in_place = len(bottom) == 1
        if len(bottom) == 2:
            return bottom[1].dims
        if param.num_axes < -1:
            raise Error(f"num_axes must be -1 or more, but is {param.num_axes}")
        axis = bottom[0].axis(self.axis) if param.num_axes else 0
        end = len(bottom[0].dims) if param.num_axes == -1 else axis + param.num_axes
        if end > len(bottom[0].dims):
            raise Error(
                f"num_axes is {param.num_axes}, which from axis {axis} goes beyond the bottom's "
                f"{len(bottom[0].dims)} axes"
            )
        return self.add_parameter(bottom[0].dims[axis:end], filler).dims

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        covered = (bottom[1] if len(bottom) == 2 else self.blobs[0]).dims
        axis = bottom[0].axis(self.axis) if covered else 0
        end = axis + len(covered)
        for shape in (covered, *(blob.dims for blob in self.blobs)):
            if dims[axis:end] != shape or shape != covered:
                raise Error(
                    f"an operand of shape {shape} does not match the bottom {dims} from axis "
                    f"{axis} on"
                )
        # The backend's per-channel operations do the work, on a view whose channels are the axes
        # that the operand covers.
        self.by_channel = dims
        if (axis, end) != (1, 2):
            self.by_channel = (math.prod(dims[:axis]), math.prod(covered), *dims[end:])
        super().reshape(bottom, top)

    def _view(self, tensor: Tensor) -> Tensor:
        return tensor.viewed(self.by_channel)

    def _operand(self, bottom: Blobs) -> Tensor:
        return (bottom[1] if len(bottom) == 2 else self.blobs[0]).values

    def _operand_gradient(self, propagate_down: Sequence[bool], bottom: Blobs) -> Tensor | None:
        """The tensor to add the operand's gradient to, if it is wanted."""
        if len(bottom) == 1:
            return self.wanted_gradient(0)
        if not propagate_down[1]:
            return None
        bottom[1].gradient.clear()
        return bottom[1].gradient


@register("Scale")
class Scale(_Broadcasting, LearnedAffine):
    """y = x * scale, plus a learned bias of the same shape with `bias_term`.

    The scale covers `num_axes` axes of x from `axis` on and is repeated over the others. It is
    learned, starting from 1, unless a second bottom supplies it.
    """

    fields = ("scale_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.scale_param
        filler = param.filler if param.HasField("filler") else pb.FillerParameter(value=1)
        shape = self._add_operand(param, filler, bottom)
        self.bias_index = len(self.blobs)
        if param.bias_term:
            self.add_parameter(shape, param.bias_filler)

    def channel_terms(self) -> tuple[Array, Array | None]:
        bias = self._bias()
        return self.blobs[0].values.read(), None if bias is None else bias.read()

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        finish = Finish(self._operand(bottom), self._bias())
        self.backend.apply(self._view(bottom[0].values), self._view(top[0].values), finish)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        dy = self._view(top[0].gradient)
        if (dbias := self.wanted_gradient(self.bias_index)) is not None:
            self.backend.sum_channels(dy, None, dbias)
        if (dscale := self._operand_gradient(propagate_down, bottom)) is not None:
            self.backend.sum_channels(dy, self._view(bottom[0].values), dscale)
        if propagate_down[0]:
            self.backend.apply(dy, self._view(bottom[0].gradient), Finish(self._operand(bottom)))

    def _bias(self) -> Tensor | None:
        return self.blobs[self.bias_index].values if len(self.blobs) > self.bias_index else None


@register("Bias")
class Bias(_Broadcasting, ChannelAffine):
    """y = x + bias.

    The bias covers `num_axes` axes of x from `axis` on and is repeated over the others. It is
    learned, unless a second bottom supplies it.
    """

    fields = ("bias_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self._add_operand(self.param.bias_param, self.param.bias_param.filler, bottom)

    def channel_terms(self) -> tuple[None, Array]:
        return None, self.blobs[0].values.read()

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        finish = Finish(shift=self._operand(bottom))
        self.backend.apply(self._view(bottom[0].values), self._view(top[0].values), finish)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if (dbias := self._operand_gradient(propagate_down, bottom)) is not None:
            self.backend.sum_channels(self._view(top[0].gradient), None, dbias)
        if propagate_down[0]:
            self.backend.copy(top[0].gradient, bottom[0].gradient)
