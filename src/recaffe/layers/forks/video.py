"""The 3-D layers of C3D and video-caffe. Their fields become Caffe's as the net is read."""

from pathlib import Path

from recaffe.data.clips import ClipSource
from recaffe.data.feed import Source
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, register
from recaffe.layers.convolution import Convolution, Deconvolution
from recaffe.layers.data_files import FileData
from recaffe.layers.pooling import Pooling
from recaffe.schedule.values import Shape


@register("VideoData")
class VideoData(FileData):
    """C3D's input: clips (N, C, frames, H, W) in BGR order, and optionally their labels (N).

    data = mirror(crop(resize(frames) - mean)) * scale, with one crop and mirror for a whole clip.
    A folder's frames are `000001.jpg` and so on, or `image_0001.jpg`. A video file's frames count
    from 0, and need OpenCV (`cv2`) to be installed.
    """

    top_count = Count(1, 2)
    fields = ("video_data_param", "transform_param")

    def open_source(self, path: Path) -> Source:
        return ClipSource(path, self.param, self.phase == pb.TRAIN, self.place.path)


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
