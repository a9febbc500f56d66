"""Batches from a database of Datums."""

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
        self.is_slow = not is_small

    def load(self, turn: Turn) -> Batch:
        positions: Sequence[int] = turn.positions
        if self._shuffler is not None:
            positions = self._shuffler.indices(positions, max(len(self._database), 1), turn.seed)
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
