"""Batches from a text file that lists images and their labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import Transform
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import check_image_size, decode_image, read_image_bytes, resize_image
from recaffe.formats.lists import ListedFiles, ListedImage, read_image_list, split_labels
from recaffe.schedule.values import Shape

_CACHE_BYTES = 1 << 31


class ImageReader:
    """Decodes and resizes as an `image_data_param` says."""

    def __init__(self, param: pb.ImageDataParameter) -> None:
        if bool(param.new_height) != bool(param.new_width):
            raise Error("set both new_height and new_width, or neither")
        check_image_size(param.new_height, param.new_width)
        self._short_side = param.short_side
        self._size = (param.new_height, param.new_width) if param.new_height else None
        self.color = param.is_color

    def read(self, path: Path) -> np.ndarray:
        return self.resized(decode_image(read_image_bytes(path), self.color))

    def resized(self, image: np.ndarray) -> np.ndarray:
        if self._short_side:
            height, width = (n * self._short_side // min(image.shape[1:]) for n in image.shape[1:])
            check_image_size(height, width)
            return resize_image(image, height, width)
        return image if self._size is None else resize_image(image, *self._size)


class ImageListSource:
    """Images in the list's order, or in a new random order every epoch."""

    is_slow = True

    def __init__(
        self, path: Path, param: pb.ImageDataParameter, transform: Transform, named_in: str | None
    ) -> None:
        self._reader = ImageReader(param)
        if param.dataset_share_per_node > 1:
            raise Error("NVIDIA's dataset_share_per_node is not supported. Shorten the list.")
        self._path = path
        self._cached: dict[str, np.ndarray] = {}
        self._room = _CACHE_BYTES if param.cache else 0
        self._rand_skip = param.rand_skip
        self._transform = transform
        self._shuffler = Shuffler() if param.shuffle else None
        self._files = ListedFiles(path, param.root_folder, named_in)
        self._images, rows = split_labels(path, read_image_list(path))
        label_shape = () if len(rows[0]) == 1 else (len(rows[0]), 1, 1)
        self._labels = np.array(rows, np.float32).reshape(-1, *label_shape)
        try:
            shape = transform.first_shape(self._read(self._images[0]))
            self.item_shapes: list[Shape] = [shape, label_shape]
        except Error as error:
            raise Error(f"{self._name(self._images[0])}: {error}") from None

    def load(self, turn: Turn) -> Batch:
        skipped = turn.seed % self._rand_skip if self._rand_skip else 0
        indices: Sequence[int] = [position + skipped for position in turn.positions]
        if self._shuffler is not None:
            indices = self._shuffler.indices(indices, len(self._images), turn.seed).tolist()
        listed = [self._images[index % len(self._images)] for index in indices]

        def prepare(index: int) -> np.ndarray:
            try:
                return self._transform.augmented(self._read(listed[index]), turn, index)
            except Error as error:
                raise Error(f"{self._name(listed[index])}: {error}") from None

        images = decode_each(prepare, range(len(listed)))
        data = self._transform.apply(images, turn, lambda index: self._name(listed[index]))
        return [data, self._labels[[index % len(self._images) for index in indices]]]

    def _read(self, listed: ListedImage) -> np.ndarray:
        if listed.name in self._cached:
            return self._cached[listed.name].copy()
        image = self._reader.read(self._files.find(listed.name))
        if image.nbytes <= self._room:
            self._room -= image.nbytes
            self._cached[listed.name] = image.copy()
        return image

    def _name(self, listed: ListedImage) -> str:
        return f"{self._path}:{listed.line}: '{printable(listed.name)}'"
