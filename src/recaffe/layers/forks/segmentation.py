"""The data layers of SegNet, ENet and DeepLab, and DeepLab's scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recaffe.data.feed import Source
from recaffe.data.segmentation import Preparation, SegmentationSource
from recaffe.data.transform import read_mean
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import check_image_size
from recaffe.formats.label_images import ListedPair, read_pairs, read_pictures
from recaffe.formats.lists import ListedFiles, read_image_list
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.data_files import FileData
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.layers.indices import LABEL_HINT, out_of_range

_TRANSFORMS = ("scale", "mirror", "crop_size", "mean_value", "random_seed")
#: The first two are for encoded records, and do nothing where a layer has `is_color`.
_INERT = ("force_color", "force_gray", "use_gpu_transform", "display", "forward_packing")
_MAX_FACTOR = 1000


class SegmentationData(FileData):
    """Reads pictures and their labels from the files that a list names."""

    @classmethod
    def likely_label_shape(cls, param: pb.LayerParameter, data: Sequence[int]) -> Sequence[int]:
        divisor = max(param.dense_image_data_param.label_divide_factor, 1)
        return (*data[:1], 1, *(side // divisor for side in data[2:]))

    def source_of(self, path: Path, pairs: list[ListedPair], preparation: Preparation) -> Source:
        param = getattr(self.param, self.section)
        files = ListedFiles(path, param.root_folder, self.place.path)
        return SegmentationSource(path, pairs, files, preparation, param.shuffle, param.rand_skip)

    def check_transforms(self, *own: str) -> None:
        fields = pb.TransformationParameter.DESCRIPTOR.fields_by_name
        others = set(fields) - {*_TRANSFORMS, *_INERT, *own}
        self.refuse("transform_param", others, "other data layers")

    def crop(self, holder: Any) -> tuple[int, int] | None:
        """The crop's height and width, from the fields of `holder` or from `crop_size`."""
        side, size = self.param.transform_param.crop_size, _size(holder, "crop")
        if side and size:
            raise Error("give either crop_size, or crop_height and crop_width, but not both")
        check_image_size(side, side)
        return (side, side) if side else size


def _size(param: Any, prefix: str) -> tuple[int, int] | None:
    height, width = getattr(param, f"{prefix}_height"), getattr(param, f"{prefix}_width")
    if bool(height) != bool(width):
        raise Error(f"set both {prefix}_height and {prefix}_width, or neither")
    check_image_size(height, width)
    return (height, width) if height else None


@register("DenseImageData")
class DenseImageData(SegmentationData):
    """SegNet's and ENet's input: a text file names a picture and its image of labels on each line.

    data = (mirror(crop(resize(picture))) - mean) * scale, in BGR order. The labels, (N, 1, H, W),
    get the same crop and mirror, and are resized to the nearest pixel. A label is a pixel's grey
    value, or its index in a palette of colours. `crop_height` and `crop_width` cut at a random
    place in either phase; `crop_size` and `mirror` in `transform_param` work as they do in Data.
    """

    top_count = Count(2, 2)
    fields = ("dense_image_data_param", "transform_param")

    def open_source(self, path: Path) -> Source:
        param, transform = self.param.dense_image_data_param, self.param.transform_param
        self.check_transforms("mean_file")
        self.warn_of_ignored(self.section, ("mean_file",), "transform_param")
        check_positive(label_divide_factor=param.label_divide_factor)
        preparation = Preparation(
            color=param.is_color,
            size=_size(param, "new"),
            factors=(),
            crop=self.crop(param),
            crops_at_random=self.phase == pb.TRAIN or bool(param.crop_height),
            padding_label=None,
            mirror=param.mirror or transform.mirror,
            mean=read_mean(transform, self.place.path),
            mean_moves=bool(transform.crop_size or transform.mirror),
            scale=transform.scale,
            label_divisor=param.label_divide_factor,
        )
        return self.source_of(path, read_pairs(path), preparation)


@register("ImageSegData")
class ImageSegData(SegmentationData):
    """DeepLab's and PSPNet's input: like ImageData, with a label for each pixel.

    Each line names a picture. Under `label_type: PIXEL` an image of labels follows, as for
    DenseImageData; under IMAGE, one class for all pixels; under NONE all get `ignore_label`. The
    pair is resized by one of the `scale_factors`, padded to the crop's size with the mean and with
    `ignore_label`, cropped and mirrored. Tops: the data; the labels, (N, 1, H, W); and each
    picture's own height and width, but at most the data's, as (N, 1, 1, 2).
    """

    top_count = Count(1, 3)
    fields = ("image_data_param", "transform_param")

    def open_source(self, path: Path) -> Source:
        param, transform = self.param.image_data_param, self.param.transform_param
        self.check_transforms("scale_factors", "crop_height", "crop_width")
        self.refuse(self.section, ("short_side", "dataset_share_per_node"), "ImageData")
        moved = ("scale", "mean_file", "crop_size", "mirror")
        self.warn_of_ignored(self.section, moved, "transform_param")
        for factor in transform.scale_factors:
            if not 0 < factor <= _MAX_FACTOR:
                raise Error(
                    f"scale_factors must be above 0 and up to {_MAX_FACTOR}, not {factor:g}"
                )
        preparation = Preparation(
            color=param.is_color,
            size=_size(param, "new"),
            factors=tuple(transform.scale_factors),
            crop=self.crop(transform),
            crops_at_random=self.phase == pb.TRAIN,
            padding_label=param.ignore_label,
            mirror=transform.mirror,
            mean=read_mean(transform, self.place.path),
            mean_moves=True,
            scale=transform.scale,
        )
        return self.source_of(path, self._pairs(path), preparation)

    def _pairs(self, path: Path) -> list[ListedPair]:
        param = self.param.image_data_param
        if param.label_type == pb.ImageDataParameter.PIXEL:
            return read_pairs(path)
        if param.label_type == pb.ImageDataParameter.NONE:
            return read_pictures(path, param.ignore_label)
        try:
            paired = read_pairs(path)[0].labels
        except Error:
            paired = ""
        if Path(str(paired)).suffix[1:].isalpha():
            raise Error(
                f"{path} names images of labels. Set label_type: PIXEL in image_data_param."
            )
        return [ListedPair(*listed) for listed in read_image_list(path)]


@register("SegAccuracy")
class SegAccuracy(Layer):
    """DeepLab's three scores, as (1, 1, 1, 3), from scores (N, C, H, W) and labels (N, 1, H, W).

    They are the share of pixels that are right, the mean recall of the classes that occur, and the
    mean intersection over union. As in DeepLab, a class that is neither present nor predicted has
    an intersection over union of 1, and a tie goes to the later class. They are those of one batch,
    or with `reset: false` of all batches so far. The gradient is zero.
    """

    fields = ("seg_accuracy_param",)
    bottom_count = Count(2, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.seg_accuracy_param
        self.ignored, self.resets = list(param.ignore_label), param.reset
        #: For each class, how many pixels have it as label, as prediction, and as both.
        self.counts: np.ndarray | None = None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, self.classes, h, w = image_dims(bottom[0], "the scores")
        if not self.classes or bottom[1].dims not in ((n, 1, h, w), (n, h, w)):
            raise Error(
                f"scores of shape {bottom[0].dims} need at least one class, and labels of shape "
                f"{(n, 1, h, w)}, but the labels have the shape {bottom[1].dims}"
            )
        top[0].reshape(1, 1, 1, 3)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        scores, labels = (
            bottom[0].values.read_host(),
            np.trunc(bottom[1].values.read_host().ravel()),
        )
        kept = ~np.isin(labels, self.ignored)
        wrong = kept & ~((labels >= 0) & (labels < self.classes))
        if wrong.any():
            at = int(wrong.argmax())
            raise Error(out_of_range("label", LABEL_HINT, self.classes, at, labels[at]))
        labels = labels[kept].astype(np.intp)
        predicted = self.classes - 1 - scores[:, ::-1].argmax(axis=1).ravel()[kept]
        parts = labels, predicted, labels[labels == predicted]
        counts = np.stack([np.bincount(part, minlength=self.classes) for part in parts])
        if not self.resets:
            if self.counts is not None and self.counts.shape == counts.shape:
                counts += self.counts
            self.counts = counts
        present, found, right = counts
        union, occurs = present + found - right, present > 0
        accuracy = right.sum() / max(present.sum(), 1)
        recall = (right[occurs] / present[occurs]).sum() / max(occurs.sum(), 1)
        overlap = np.where(union > 0, right / union.clip(min=1), 1).mean()
        top[0].values.assign_host(np.array([accuracy, recall, overlap]))

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0

    def state(self) -> Any:
        if self.resets:
            return None
        return {"counts": [] if self.counts is None else self.counts.tolist()}

    def restore_state(self, state: Any) -> None:
        try:
            self.counts = np.array(state["counts"], np.int64).reshape(3, -1)
        except (LookupError, OverflowError, TypeError, ValueError):
            raise Error("the snapshot's counts for this layer are damaged") from None
