"""Batches from a database of Datums."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recaffe.backends.tensor import Shape
from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import Transform
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error
from recaffe.formats.databases import open_database, record_name
from recaffe.formats.datum import decode_alike, decode_record, parse_datum

# Up to this many values in an image, NumPy's cost for each call outweighs an extra copy.
_SMALL_IMAGE = 16384
_RESIDENT_BYTES = 256 << 20  # MNIST and CIFAR fit
_PIECE = 128


class DatabaseSource:
    """Records in key order, or in a new random order every epoch."""

    def __init__(self, path: Path, transform: Transform, shuffle: bool) -> None:
        self._database = open_database(path)
        self._transform = transform
        self._shuffler = Shuffler() if shuffle else None
        (first,) = self._database.read([0])
        image, _ = decode_record(self._database, first, transform.color)
        try:
            self.item_shapes: list[Shape] = [transform.shape_after(image.shape), ()]
        except Error as error:
            raise Error(f"{record_name(self._database, first[0])}: {error}") from None
        self._is_encoded = parse_datum(first[1]).encoded
        is_small = image.size <= _SMALL_IMAGE and not self._is_encoded
        self._is_stackable = is_small and image.dtype == np.uint8
        self._first_shape = image.shape
        self._resident: tuple[np.ndarray, np.ndarray] | None = None
        self._has_tried_whole = False
        self.is_slow = not is_small

    def load(self, turn: Turn) -> Batch:
        if not self._has_tried_whole:
            self._resident, self._has_tried_whole = self._read_whole(), True
        if self._resident is None:
            return self._load_from_disk(turn)
        images, labels = self._resident
        positions = turn.positions
        if self._shuffler is None:
            indices = np.arange(positions.start, positions.stop, positions.step) % len(labels)
        else:
            indices = self._shuffler.indices(positions, len(labels), turn.seed)
        return [self._transform.apply_to_stack(images.take(indices, 0), turn), labels[indices]]

    def _read_whole(self) -> tuple[np.ndarray, np.ndarray] | None:
        """All the images and labels, if they are small, sound, alike and few enough to keep.

        Fetching and parsing 64 MNIST records takes 0.2 ms, a twentieth of a LeNet step.
        """
        most = _RESIDENT_BYTES // (math.prod(self._first_shape) + 4)
        if not self._is_stackable or self._database.has_more_than(most):
            return None
        count = len(self._database)
        images = np.empty((count, *self._first_shape), np.uint8)
        labels = np.empty(count, np.float32)
        for start in range(0, count, _PIECE):
            end = min(start + _PIECE, count)
            alike = decode_alike(self._database.read(range(start, end)))
            if alike is None or alike[0].shape[1:] != self._first_shape:
                return None
            images[start:end], labels[start:end] = alike
        return images, labels

    def _load_from_disk(self, turn: Turn) -> Batch:
        positions: Sequence[int] = turn.positions
        if self._shuffler is not None:
            count = max(len(self._database), 1)
            positions = self._shuffler.indices(positions, count, turn.seed).tolist()
        records = self._database.read(positions)

        def name(index: int) -> str:
            return record_name(self._database, records[index][0])

        alike = decode_alike(records) if self._is_stackable else None
        if alike is not None:
            try:
                data = self._transform.apply_to_stack(alike[0], turn)
            except Error as error:
                raise Error(f"{name(0)}: {error}") from None
            return [data, np.array(alike[1], np.float32)]

        each = decode_each if self._is_encoded else map
        color = self._transform.color
        decoded = each(lambda record: decode_record(self._database, record, color), records)
        images, labels = zip(*decoded, strict=True)
        return [self._transform.apply(images, turn, name), np.array(labels, np.float32)]
