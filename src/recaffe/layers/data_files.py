"""The layers that read their batches from files: Data, ImageData, HDF5Data and WindowData."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recaffe.data.database import DatabaseSource
from recaffe.data.feed import Feed, Source
from recaffe.data.hdf5 import Hdf5Source
from recaffe.data.image_list import ImageListSource
from recaffe.data.transform import AUGMENTING_FIELDS, Transform
from recaffe.data.turn import Turn
from recaffe.data.windows import WindowSource
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import resolve
from recaffe.layer import Blobs, Count, Layer, Reads, register

if TYPE_CHECKING:
    from recaffe.data.augment.crops import Cropper

_MOVED_FIELDS = ("scale", "mean_file", "crop_size", "mirror")
_DEEPLAB_FIELDS = ("scale_factors", "crop_width", "crop_height")


class FileData(Layer):
    """Fills its tops from a source. Set-up reads the first record, for its shape, and no more."""

    bottom_count = Count(0, 0)
    backward_reads = Reads.NOTHING

    @property
    def section(self) -> str:
        """The field of `LayerParameter` that holds `source` and `batch_size`."""
        return self.fields[0]

    @classmethod
    def likely_label_shape(cls, param: pb.LayerParameter, data: Sequence[int]) -> Sequence[int]:
        """What goes with data of this shape, for describing a net whose files are absent."""
        return data[:1]

    def open_source(self, path: Path) -> Source:
        raise NotImplementedError

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = getattr(self.param, self.section)
        if not param.source:
            raise Error(f"set source in {self.section}")
        if not param.batch_size:
            raise Error(f"set batch_size in {self.section} to 1 or more")
        source = self.open_source(resolve(param.source, self.place.path).absolute())
        for blob, shape in zip(top, source.item_shapes, strict=False):
            blob.reshape((param.batch_size, *shape))
        # Workers share the seed, so that they agree on a shuffled order.
        own_seed = self.param.transform_param.random_seed
        entropy = [self.context.seed, self.index] if own_seed < 0 else [own_seed]
        seed = np.random.SeedSequence(entropy).generate_state(1, np.uint64)
        turn = Turn(int(seed[0]), 0, param.batch_size)
        if self.phase == pb.TRAIN:
            turn = replace(turn, rank=self.context.rank, workers=self.context.workers)
        self._feed = Feed(source, turn, self.param.data_param.prefetch)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Each batch brings its own shape."""

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        try:
            batch = self._feed.take()
        except MemoryError:
            raise Error("a batch does not fit in memory. Lower batch_size or prefetch.") from None
        for blob, array in zip(top, batch, strict=False):
            if array.shape != blob.dims:
                blob.reshape(array.shape)
            blob.values.assign_host(array)

    def state(self) -> Any:
        return {"seed": self._feed.turn.seed, "position": self._feed.turn.position}

    def restore_state(self, state: Any) -> None:
        seed, position = saved_numbers(state, "seed", "position")
        if position >= 2**62:
            raise Error(f"the snapshot's data position is damaged: {position}")
        self._feed.turn = replace(self._feed.turn, seed=seed, position=position)

    def transform(self, cropper: "Cropper | None" = None, has_boxes: bool = False) -> Transform:
        self.warn_of_ignored(self.section, _MOVED_FIELDS, "transform_param")
        self.refuse("transform_param", _DEEPLAB_FIELDS, "DeepLab's ImageSegData")
        param, training = self.param.transform_param, self.phase == pb.TRAIN
        return Transform(param, training, self.place.path, cropper, has_boxes)

    def refuse(self, section: str, fields: Collection[str], readers: str) -> None:
        """Raise if one of these fields is set. They are for other types of layer, `readers`."""
        for field, value in getattr(self.param, section).ListFields():
            if field.name in fields and value != field.default_value:
                raise Error(f"{field.name} in {section} is for {readers}, not for this layer")

    def warn_of_ignored(self, section: str, fields: tuple[str, ...], home: str) -> None:
        written = [field for field in fields if getattr(self.param, section).HasField(field)]
        if written:
            warn(
                f"{self.place}: {', '.join(written)} in {section} has no effect, as in Caffe. "
                f"It belongs in {home}."
            )


def saved_numbers(state: Any, *names: str) -> list[int]:
    """Counts out of a state that came from a snapshot, which may be another net's or damaged."""
    numbers = [state.get(name) if isinstance(state, dict) else None for name in names]
    counts = [number for number in numbers if isinstance(number, int) and number >= 0]
    if len(counts) < len(names):
        raise Error("the snapshot's state for this layer is damaged, or is another layer's")
    return counts


@register("Data")
class Data(FileData):
    """Reads Datums from an LMDB or a LevelDB, in key order or shuffled anew every epoch.

    data = mirror(crop(record - mean)) * scale, of shape (N, C, H, W); the optional label is (N,).
    """

    top_count = Count(1, 2)
    fields = ("data_param", "transform_param")

    def open_source(self, path: Path) -> Source:
        return DatabaseSource(path, self.transform(), self.param.data_param.shuffle)


@register("ImageData")
class ImageData(FileData):
    """Reads the images that a text file lists, one path and label a line.

    data = mirror(crop(resize(image) - mean)) * scale, in BGR order. The label is (N,), or
    (N, L, 1, 1) if every line has L labels.
    """

    top_count = Count(2, 2)
    fields = ("image_data_param", "transform_param")

    def open_source(self, path: Path) -> Source:
        self.refuse(self.section, ("label_type", "ignore_label"), "DeepLab's ImageSegData")
        return ImageListSource(path, self.param.image_data_param, self.transform(), self.place.path)


@register("HDF5Data")
class Hdf5Data(FileData):
    """Reads rows from the HDF5 files that a text file lists. Each top names a dataset."""

    top_count = Count(1, None)
    fields = ("hdf5_data_param",)

    def open_source(self, path: Path) -> Source:
        if self.param.HasField("transform_param"):
            raise Error(
                "HDF5Data takes no transform_param. Transform the data before saving it, or "
                "follow this layer with a Power, Scale or Crop layer."
            )
        return Hdf5Source(path, self.param.top, self.param.hdf5_data_param.shuffle, self.place.path)


@register("WindowData")
class WindowData(FileData):
    """Samples background and foreground boxes from a window file, and warps each to `crop_size`.

    data = (mirror(warp(box with context)) - mean) * scale; the label is (N,), 0 for background.
    """

    top_count = Count(2, 2)
    fields = ("window_data_param", "transform_param")

    def open_source(self, path: Path) -> Source:
        self.refuse("transform_param", _DEEPLAB_FIELDS, "DeepLab's ImageSegData")
        augmenting = {*AUGMENTING_FIELDS, "crop_h", "crop_w"}
        self.refuse("transform_param", augmenting, "Data, ImageData and AnnotatedData")
        # Models were trained with Caffe's choice of where each field is read from.
        self.warn_of_ignored(self.section, ("mean_file", "crop_size", "mirror"), "transform_param")
        self.warn_of_ignored("transform_param", ("scale",), self.section)
        return WindowSource(path, self.param, self.place.path)
