"""Samples from a folder or a list of pictures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from recaffe.data.pictures import find_pictures
from recaffe.data.preprocessing import Preprocessing, check_picture_shape
from recaffe.data.preprocessor import Preprocessor
from recaffe.errors import Error, did_you_mean
from recaffe.quantize.model import Arrays, Model
from recaffe.schedule.values import Shape


@dataclass(frozen=True)
class Pictures:
    """A sample for each of at most `limit` pictures. With `keep_size` they are not resized."""

    source: str
    limit: int
    preprocessing: Preprocessing
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    keep_size: bool = False

    def batches(self, model: Model) -> Iterator[Arrays]:
        name, shape = self._input(model)
        size = None if self.keep_size else shape[2:]
        prepare = Preprocessor(self.preprocessing.layer(shape[1], size))
        for path in find_pictures(self.source, self.limit):
            values = prepare(path)
            sample = {name: values}
            if "im_info" in model.inputs:  # Faster R-CNN's: the height, the width and a scale.
                info = np.array([*values.shape[2:], 1.0])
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
        return names[0], check_picture_shape(names[0], shape, " Call caffe.quantize with arrays.")
