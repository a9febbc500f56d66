"""A data layer's treatment of pictures, as a call."""

import operator
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recaffe import graph
from recaffe.data.image_list import ImageReader
from recaffe.data.transform import Transform, read_mean
from recaffe.data.turn import Turn
from recaffe.errors import Error, Place, did_you_mean, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import open_database
from recaffe.formats.datum import decode_record
from recaffe.formats.definitions import load_net
from recaffe.formats.files import resolve
from recaffe.formats.images import decode_image, encode_image, read_image_bytes

_TYPES = ("ImageData", "Data", "AnnotatedData")
#: How many of a database's records are looked at for their size.
_RECORDS = 16


class Preprocessor:
    """Prepares pictures as a net's data layer does in the TEST phase, less its random mirror.

        prepare = caffe.Preprocessor("train_val.prototxt")
        net.forward(data=prepare("cat.jpg"))

    `source` is a prototxt's path or text, a NetParameter, or the data layer's own LayerParameter.
    `layer` names the layer if there are several. Pictures are first resized as the layer's own
    were: to ImageData's size, or that of the mean file or of the database's records.
    `resize=(height, width)` takes the place of that, and `resize=False` keeps each one's size.
    """

    __module__ = "caffe"

    def __init__(
        self,
        source: Any,
        layer: str | None = None,
        *,
        resize: Sequence[int] | bool | None = None,
        level: int = 0,
        stages: Iterable[str] = (),
    ) -> None:
        if isinstance(source, pb.LayerParameter):
            param, place = source, Place(source.name, source.type, None, None)
        else:
            stages = [stages] if isinstance(stages, str) else stages
            param, place = _data_layer(source, layer, level, stages)
        transform = pb.TransformationParameter()
        transform.CopyFrom(param.transform_param)
        transform.mirror = False
        try:
            self._transform = Transform(transform, False, place.path)
            self._reader = ImageReader(_reading(param, place.path, resize))
        except Error as error:
            raise place.error(error) from None

    def __call__(self, pictures: Any) -> np.ndarray:
        """A float32 batch of (N, C, H, W), from one picture or from a list of them.

        A picture is a file's path or contents, a Pillow image, or an array of (H, W) or (H, W, C):
        uint8 in BGR order as OpenCV gives, or floats from 0 to 1 in RGB as `caffe.io.load_image`.
        """
        is_batch = isinstance(pictures, list | tuple) or getattr(pictures, "ndim", 0) == 4
        given = list(pictures) if is_batch else [pictures]
        if not given:
            raise Error("there are no pictures to prepare.")

        def name(index: int) -> str:
            is_path = isinstance(given[index], str | os.PathLike)
            return printable(os.fsdecode(given[index])) if is_path else f"picture {index}"

        images = []
        for index, picture in enumerate(given):
            try:
                image = self._reader.resized(_pixels(picture, self._reader.color))
                images.append(self._transform.augmented(image, Turn(0, 0, 1), 0))
            except Error as error:
                raise Error(f"{name(index)}: {error}") from None
        return self._transform.apply(images, Turn(0, 0, len(images)), name)


def _data_layer(
    source: Any, name: str | None, level: int, stages: Iterable[str]
) -> tuple[pb.LayerParameter, Place]:
    definition = load_net(source)
    state = pb.NetState(phase=pb.TEST, level=level, stage=[*definition.param.state.stage, *stages])
    kept = graph.filter_layers(graph.layer_specs(definition), state).kept
    readers = [spec for spec in kept if spec.param.type in _TYPES]
    found = [spec for spec in readers if name in (None, spec.param.name)]
    subject, names = printable(definition.path or "the net"), [s.param.name for s in readers]
    if not readers:
        raise Error(
            f"{subject} has no layer of the types {', '.join(_TYPES)} in the TEST phase. A deploy "
            "net does not say how to prepare pictures: give the net that it was trained as."
        )
    if not found:
        raise Error(f"{subject} has no data layer {name!r}.{did_you_mean(str(name), names)}")
    if len(found) > 1:
        raise Error(f"{subject} has the data layers {names}. Name one with `layer`.")
    return found[0].param, found[0].place


def _reading(layer: pb.LayerParameter, named_in: str | None, resize: Any) -> pb.ImageDataParameter:
    """What comes before `transform_param`: the colours, and the size."""
    reading, transform = pb.ImageDataParameter(), layer.transform_param
    size = None
    if resize is not None and resize is not False:
        try:
            size = tuple(map(operator.index, resize))
        except TypeError:
            size = ()
        if len(size) != 2 or not 0 < min(size) <= max(size) < 2**31:
            raise Error(f"resize must be a height and a width, or False, not {resize!r}")
    if layer.type == "ImageData":
        reading.CopyFrom(layer.image_data_param)
    else:
        channels, stored = _stored_shape(layer, named_in, needs_size=resize is None)
        reading.is_color = transform.force_color or not (transform.force_gray or channels == 1)
        size = size or stored
    if size or resize is False:
        reading.ClearField("short_side")
        reading.new_height, reading.new_width = size if size and resize is not False else (0, 0)
    return reading


def _stored_shape(
    layer: pb.LayerParameter, named_in: str | None, needs_size: bool
) -> tuple[int | None, tuple[int, ...] | None]:
    """The channels and the size of a database's pictures, if they are known and all alike."""
    transform = layer.transform_param
    mean = read_mean(transform, named_in)
    if mean is not None and transform.HasField("mean_file"):
        return len(mean), mean.shape[1:]
    has_own_resize = transform.HasField("resize_param")
    if layer.type == "AnnotatedData":
        return None, None
    try:
        database = open_database(resolve(layer.data_param.source, named_in))
        records = database.read(range(_RECORDS))
        shapes = {decode_record(database, record, None)[0].shape for record in records}
    except Error as error:
        if needs_size and not has_own_resize:
            raise Error(
                f"the size of its pictures is known only to its database, and {error} Say what it "
                "was with `resize`."
            ) from None
        return None, None
    sizes = {shape[1:] for shape in shapes}
    size = sizes.pop() if len(sizes) == 1 and not has_own_resize else None
    return max(shape[0] for shape in shapes), size


def _pixels(picture: Any, color: bool) -> np.ndarray:
    from PIL import Image, ImageOps

    if isinstance(picture, str | os.PathLike):
        return decode_image(read_image_bytes(Path(picture)), color)
    if isinstance(picture, bytes | bytearray | memoryview):
        return decode_image(bytes(picture), color)
    if isinstance(picture, Image.Image):
        upright = ImageOps.exif_transpose(picture) or picture
        if upright.mode.startswith(("I", "F")):
            raise Error(f"give the file of an image of the mode {upright.mode}, or convert it")
        picture = np.asarray(upright.convert("RGB"))[..., ::-1]
    if not isinstance(picture, np.ndarray):
        raise Error(
            f"a picture is a path, bytes, an image or an array, not {type(picture).__name__}"
        )
    planes = picture[None] if picture.ndim == 2 else np.moveaxis(np.atleast_1d(picture), -1, 0)
    if planes.ndim != 3 or len(planes) not in (1, 3) or not planes.size:
        raise Error(f"an array must be (height, width) or (height, width, 3), not {picture.shape}")
    if picture.dtype.kind == "f" and picture.min() >= 0 and picture.max() <= 1:
        planes = np.rint(planes[::-1].astype(np.float32) * 255).astype(np.uint8)
    elif picture.dtype != np.uint8:
        raise Error(
            f"an array must be uint8 in BGR order, or floats from 0 to 1 in RGB order, but this "
            f"one is {picture.dtype}, from {picture.min()} to {picture.max()}"
        )
    if (len(planes) == 3) == color:
        return planes
    return decode_image(encode_image(planes, "bmp"), color)
