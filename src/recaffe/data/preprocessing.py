"""How pictures are prepared for a deploy net, which does not say: stated as a data layer."""

from collections.abc import Sequence
from dataclasses import dataclass

from recaffe.data.transform import check_mean_values, read_mean
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import check_image_size
from recaffe.schedule.values import Shape


@dataclass(frozen=True)
class Preprocessing:
    """(picture - mean) * scale, from pixels of 0 to 255, in BGR order or `rgb`.

    A picture is resized to the input's size. With `resize` or a mean file it is resized to that
    size instead, and the input's size is cut out.
    """

    resize: Sequence[int] = ()
    rgb: bool = False
    mean_value: Sequence[float] = ()
    mean_file: str | None = None
    scale: Sequence[float] = (1.0,)

    def layer(self, channels: int, size: Shape | None) -> pb.LayerParameter:
        """An ImageData layer without a source. Without a `size`, pictures keep their own."""
        layer = pb.LayerParameter(type="ImageData")
        reading, transform = layer.image_data_param, layer.transform_param
        transform.mean_value.extend(self.mean_value)
        if self.mean_file:
            transform.mean_file = self.mean_file
        mean = read_mean(transform, None)
        if mean is not None:
            if self.mean_file and len(mean) != channels:
                raise Error(
                    f"the mean file has {len(mean)} channel(s), but the input has {channels}."
                )
            check_mean_values(len(mean), channels)
        if len(self.scale) not in (1, channels):
            raise Error(f"there are {len(self.scale)} scales for {channels} channel(s).")
        if len(set(self.scale)) > 1:
            transform.channel_scale.extend(self.scale)
        elif self.scale[0] != 1:
            transform.scale = self.scale[0]
        if channels == 1:
            reading.is_color = False
        elif self.rgb:
            transform.cvt_bgr2rgb = True
        if size is None:
            return layer

        mean_size = mean.shape[1:] if mean is not None and self.mean_file else None
        outer = tuple(self.resize) or mean_size or size
        check_image_size(*outer)
        if mean_size not in (None, outer):
            raise Error(f"the mean file has the size {mean_size}, but -resize is {outer}.")
        if outer[0] < size[0] or outer[1] < size[1]:
            raise Error(
                f"a picture of the size {outer} is too small to cut the input's {size} from."
            )
        reading.new_height, reading.new_width = outer
        if outer != size and size[0] == size[1]:
            transform.crop_size = size[0]
        elif outer != size:
            transform.crop_h, transform.crop_w = size
        return layer


def check_picture_shape(name: str, shape: Shape | None, advice: str = "") -> Shape:
    """The shape of a net's input, if pictures can fill it."""
    if not shape:
        raise Error(f"the prototxt gives {name!r} no shape. Add -shape {name}=1,C,H,W.")
    if len(shape) != 4 or shape[1] not in (1, 3) or 0 in shape:
        raise Error(
            f"the input {name!r} has the shape {shape}, which is not that of gray or colour "
            f"pictures.{advice}"
        )
    return shape
