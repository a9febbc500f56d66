"""The 3-D layers of C3D and video-caffe. Their fields become Caffe's as the net is read."""

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, register
from recaffe.layers.convolution import Convolution, Deconvolution
from recaffe.layers.pooling import Pooling
from recaffe.schedule.values import Shape


@register("Convolution3D")
class Convolution3D(Convolution):
    """C3D's Convolution of clips, (N, C, frames, H, W). Its bias is (1, 1, 1, 1, num_output)."""

    fields = ("convolution3d_param", "convolution_param")

    def _bias_shape(self) -> Shape:
        return 1, 1, 1, 1, self.outputs


@register("Deconvolution3D")
class Deconvolution3D(Deconvolution):
    """C3D's Deconvolution of clips. Its bias is (1, 1, 1, 1, num_output)."""

    fields = ("convolution3d_param", "convolution_param")

    def _bias_shape(self) -> Shape:
        return 1, 1, 1, 1, self.outputs


@register("Pooling3D")
class Pooling3D(Pooling):
    """C3D's Pooling of clips, (N, C, frames, H, W). The frames are never padded."""

    fields = ("pooling3d_param", "pooling_param")
    top_count = Count(1, 1)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        axes = zip(bottom[0].dims[2:], top[0].dims[2:], *self.window, strict=True)
        if any(
            (n - 1) * stride + kernel < size + 2 * pad for size, n, kernel, stride, pad, _ in axes
        ):
            raise Error(
                f"for a bottom of {bottom[0].dims}, C3D adds a last window that lies outside the "
                "clip, which is not supported"
            )


@register("NdConvolution")
class NdConvolution(Convolution):
    """video-caffe's name for Convolution, with `kernel_shape`, `stride_shape` and `pad_shape`."""


@register("NdPooling")
class NdPooling(Pooling):
    """video-caffe's name for Pooling, with `kernel_shape`, `stride_shape` and `pad_shape`."""
