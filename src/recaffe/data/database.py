"""Batches from a database of Datums.

Small byte images get a path of their own. Read record by record and transformed batch by batch,
with caches left cold by the kernels, they added 13% to a LeNet step.
"""

import contextlib
import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import Transform
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error
from recaffe.formats.databases import Record, open_database, record_name
from recaffe.formats.datum import decode_alike, decode_record, parse_datum
from recaffe.formats.lmdb_reader import Overwritten
from recaffe.schedule.values import Shape

# Up to this many values in an image, NumPy's cost for each call outweighs an extra copy.
_SMALL_IMAGE = 16384
_VALUES_AT_ONCE = 1 << 19
_RESIDENT_BYTES = 256 << 20  # MNIST and CIFAR fit
#: A database is read whole once one record in this many has been asked for, so opening it is quick.
_SHARE_BEFORE_WHOLE = 16
_RECORDS_AT_ONCE = 128

_Labelled = tuple[np.ndarray, np.ndarray]


class DatabaseSource:
    """Records in key order, or in a new random order every epoch."""

    def __init__(self, path: Path, transform: Transform, shuffle: bool) -> None:
        self._database = open_database(path)
        self._transform = transform
        self._shuffler = Shuffler() if shuffle else None
        (first,) = self._database.read([0])
        image, _ = decode_record(self._database, first, transform.color)
        try:
            self.item_shapes: list[Shape] = [transform.first_shape(image), ()]
        except Error as error:
            raise Error(f"{record_name(self._database, first[0])}: {error}") from None
        self._stored_shape = image.shape
        #: Whether a record takes enough work outside the interpreter to share among threads.
        self._is_costly = parse_datum(first[1]).encoded or transform.augmentation is not None
        self.is_slow = self._is_costly or image.size > _SMALL_IMAGE
        #: Whether all the records met so far are small byte images of one shape.
        self._is_stackable = not self.is_slow and image.dtype == np.uint8
        self._resident: _Labelled | None = None
        self._has_tried_whole = False
        self._records_asked = 0
        self._ready: dict[Turn, Batch] = {}

    def load(self, turn: Turn) -> Batch:
        if self._is_stackable and turn not in self._ready:
            self._ready = self._load_several(turn)
            self._is_stackable = bool(self._ready)
        return self._ready.pop(turn, None) or self._load_one_by_one(turn)

    def _load_one_by_one(self, turn: Turn) -> Batch:
        records = self._database.read(self._indices(turn).tolist())

        def name(index: int) -> str:
            return record_name(self._database, records[index][0])

        def prepare(index: int) -> tuple[np.ndarray, int]:
            image, label = decode_record(self._database, records[index], self._transform.color)
            try:
                return self._transform.augmented(image, turn, index), label
            except Error as error:
                raise Error(f"{name(index)}: {error}") from None

        every = range(len(records))
        decoded = decode_each(prepare, every) if self._is_costly else map(prepare, every)
        images, labels = zip(*decoded, strict=True)
        return [self._transform.apply(images, turn, name), np.array(labels, np.float32)]

    def _load_several(self, turn: Turn) -> dict[Turn, Batch]:
        """This batch and the next few, made as one; or none, if a record is not like the first."""
        size = turn.batch_size
        count = min(max(_VALUES_AT_ONCE // (size * math.prod(self._stored_shape)), 1), 16)
        joint = replace(turn, batch_size=count * size)
        self._records_asked += joint.batch_size
        if not self._has_tried_whole:
            self._try_whole()
        indices = self._indices(joint)
        if self._resident is not None:
            images, labels = (array.take(indices % len(array), 0) for array in self._resident)
        elif stack := self._stack(self._database.read(indices.tolist())):
            images, labels = stack
        else:
            return {}
        data = self._transform.apply_to_stack(images, joint)
        batches = {}
        for start in range(0, joint.batch_size, size):
            batches[turn] = [data[start : start + size], labels[start : start + size]]
            turn = turn.following()
        return batches

    def _indices(self, turn: Turn) -> np.ndarray:
        """The turn's records. Those past the database's end stand for those at its start."""
        positions = turn.positions
        if self._shuffler is None:
            return np.arange(positions.start, positions.stop, positions.step)
        return self._shuffler.indices(positions, max(len(self._database), 1), turn.seed)

    def _try_whole(self) -> None:
        most = _RESIDENT_BYTES // (math.prod(self._stored_shape) + 4)
        earned = self._records_asked * _SHARE_BEFORE_WHOLE
        if not self._database.has_more_than(min(earned, most)):
            with contextlib.suppress(Overwritten):
                self._resident = self._read_whole()
            self._has_tried_whole = True
        elif earned >= most:
            self._has_tried_whole = True

    def _read_whole(self) -> _Labelled | None:
        """All the images and labels, if they are alike."""
        records = iter(self._database)
        some = list(itertools.islice(records, _RECORDS_AT_ONCE))
        count, start = len(self._database), 0  # Only now is it that of the commit being read.
        images = np.empty((count, *self._stored_shape), np.uint8)
        labels = np.empty(count, np.float32)
        while some:
            if (stack := self._stack(some)) is None:
                return None
            end = start + len(some)
            images[start:end], labels[start:end] = stack
            some, start = list(itertools.islice(records, _RECORDS_AT_ONCE)), end
        return (images, labels) if start == count > 0 else None

    def _stack(self, records: list[Record]) -> _Labelled | None:
        alike = decode_alike(records)
        if alike is None or alike[0].shape[1:] != self._stored_shape:
            return None
        return alike[0], np.array(alike[1], np.float32)
