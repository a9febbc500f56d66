"""Running a classifier on picture files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from recaffe.errors import Error, printable
from recaffe.finetune.labels import read_labels
from recaffe.finetune.models import input_of, load_trained
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.net import Network
from recaffe.precision import FLOAT32


class PictureClassifier:
    """A net of `read_deploy`. Its scores are the last layer's first top."""

    def __init__(
        self,
        definition: NetDefinition,
        weights: str | Path,
        labels: str | Path | None,
        prepare: Callable[[Path], np.ndarray],
        precision: str = FLOAT32,
    ) -> None:
        self._prepare = prepare
        self._network = Network(definition, pb.TEST, lean=True, precision=precision)
        load_trained(self._network, weights)
        name, self._shape = input_of(definition.param)
        self._input = self._network.nodes[0].tops[0]
        self._scores = self._network.nodes[-1].tops[0]
        dims, last = self._scores.dims, self._network.nodes[-1].layer
        is_scores = dims[:1] == self._shape[:1] and sum(size > 1 for size in dims[1:]) <= 1
        if not is_scores or last.type == "ArgMax":
            raise Error(
                f"{last.place}: the net must end in a score for each class, but for {name!r} of "
                f"the shape {self._shape} this layer gives {dims}."
            )
        self._classes = self._scores.count // dims[0]
        self.labels = (
            list(map(str, range(self._classes))) if labels is None else read_labels(labels)
        )
        if len(self.labels) != self._classes:
            raise Error(
                f"{printable(str(labels))} has {len(self.labels)} lines, but the net has "
                f"{self._classes} classes."
            )
        self._shrink_batch()

    def _shrink_batch(self) -> None:
        """To one picture, unless the net takes only its own batch size."""
        for batch in (1, self._shape[0]):
            self._input.reshape((batch, *self._shape[1:]))
            try:
                self._network.reshape()
            except Error:
                continue
            if self._scores.count == batch * self._classes:
                return

    def scores(self, path: Path) -> np.ndarray:
        picture = self._prepare(path)
        if picture.shape[1:] != self._shape[1:]:
            raise Error(
                f"{printable(str(path))}: once prepared it has the shape {picture.shape[1:]}, but "
                f"the net takes {self._shape[1:]}"
            )
        self._input.values.assign_host(np.broadcast_to(picture, self._input.dims))
        self._network.forward()
        return self._scores.values.read_host().reshape(-1, self._classes)[0].copy()
