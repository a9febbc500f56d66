"""Samples from a folder or a list of pictures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from recaffe.data.transform import check_mean_values, read_mean
from recaffe.errors import Error, did_you_mean, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import resolve
from recaffe.formats.images import check_image_size, decode_image, read_image_bytes, resize_image
from recaffe.formats.lists import ListedFiles, read_image_list
from recaffe.quantize.model import Arrays, Model
from recaffe.schedule.values import Shape

_EXTENSIONS = "bmp gif jp2 jpe jpeg jpg pbm pgm png pnm ppm ras tif tiff webp".split()  # noqa: SIM905


@dataclass(frozen=True)
class Pictures:
    """Each sample is (picture - mean) * scale, from pixels of 0 to 255, in BGR order or `rgb`.

    A picture is resized to the input's size. With `resize` or a mean file it is resized to that
    size instead, and its centre is cut out. With `keep_size` it stays as it is.
    """

    source: str
    limit: int
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    resize: Sequence[int] = ()
    keep_size: bool = False
    rgb: bool = False
    mean_value: Sequence[float] = ()
    mean_file: str | None = None
    scale: Sequence[float] = (1.0,)

    def batches(self, model: Model) -> Iterator[Arrays]:
        name, shape = self._input(model)
        channels, size = shape[1], shape[2:]
        mean = self._mean(channels)
        outer = tuple(self.resize) or (mean.shape[1:] if self.mean_file else size)
        check_image_size(*outer)
        if self.mean_file and mean.shape[1:] != outer:
            raise Error(f"the mean file has the size {mean.shape[1:]}, but -resize is {outer}.")
        if outer[0] < size[0] or outer[1] < size[1]:
            raise Error(
                f"a picture of the size {outer} is too small to cut the input's {size} from."
            )
        if len(self.scale) not in (1, channels):
            raise Error(f"there are {len(self.scale)} scales for {channels} channel(s).")
        top, left = (outer[0] - size[0]) // 2, (outer[1] - size[1]) // 2
        for path in self._paths():
            try:
                pixels = decode_image(read_image_bytes(path), channels == 3)
            except Error as error:
                raise Error(f"{printable(str(path))}: {error}") from None
            pixels = pixels if self.keep_size else resize_image(pixels, *outer)
            values = (pixels[::-1] if self.rgb else pixels) - mean
            values *= np.reshape(self.scale, (-1, 1, 1))
            if not self.keep_size:
                values = values[:, top : top + size[0], left : left + size[1]]
            sample = {name: values[None]}
            if "im_info" in model.inputs:  # Faster R-CNN's: the height, the width and a scale.
                info = np.array([*values.shape[1:], 1.0])
                sample["im_info"] = info.reshape(1, 3, *[1] * len((model.fed["im_info"] or ())[2:]))
            yield sample

    def _input(self, model: Model) -> tuple[str, Shape]:
        for name in self.shapes.keys() - model.fed.keys():
            raise Error(f"the net has no input {name!r}.{did_you_mean(name, model.fed)}")
        names = [name for name in model.inputs if name != "im_info"]
        if len(names) != 1:
            raise Error(
                f"pictures can fill one input, but the net has {model.inputs}. Call caffe.quantize "
                "with a dict of arrays for each sample."
            )
        shape = self.shapes.get(names[0]) or model.fed[names[0]]
        if not shape:
            raise Error(f"the prototxt gives {names[0]!r} no shape. Add -shape {names[0]}=1,C,H,W.")
        if len(shape) != 4 or shape[1] not in (1, 3) or 0 in shape:
            raise Error(
                f"the input {names[0]!r} has the shape {shape}, which is not that of gray or "
                "colour pictures. Call caffe.quantize with arrays."
            )
        return names[0], shape

    def _mean(self, channels: int) -> np.ndarray:
        param = pb.TransformationParameter(mean_value=self.mean_value, mean_file=self.mean_file)
        mean = read_mean(param, None)
        if mean is None:
            return np.zeros((1, 1, 1), np.float32)
        if self.mean_file and len(mean) != channels:
            raise Error(f"the mean file has {len(mean)} channel(s), but the input has {channels}.")
        check_mean_values(len(mean), channels)
        return mean

    def _paths(self) -> list[Path]:
        """At most `limit`, evenly spread, since pictures are often sorted by class."""
        source = resolve(self.source)
        if source.is_dir():
            found = sorted(path for path in source.rglob("*") if _is_picture(path, source))
            if not found:
                raise Error(f"there are no pictures in the folder {printable(self.source)}.")
            return [found[index] for index in self._chosen(len(found))]
        if _is_picture(source, source.parent):
            return [source]
        images, files, paths = read_image_list(source), ListedFiles(source), []
        for image in (images[index] for index in self._chosen(len(images))):
            try:
                paths.append(files.find(image.name))
            except Error as error:
                raise Error(f"{printable(self.source)}:{image.line}: {error}") from None
        return paths

    def _chosen(self, count: int) -> list[int]:
        taken = min(count, self.limit)
        return [index * count // taken for index in range(taken)]


def _is_picture(path: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return path.suffix[1:].lower() in _EXTENSIONS and not is_hidden and path.is_file()
