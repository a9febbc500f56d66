"""What Classifier and Detector have in common."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from caffe._notebook import Net
from caffe.io import Transformer
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.net.pycaffe import FilePath, NetSource


class ImageNetwork(Net):
    """A TEST net whose first input takes images, through `transformer`."""

    def __init__(
        self,
        model_file: NetSource,
        pretrained_file: FilePath,
        mean: ArrayLike | None,
        input_scale: float | None,
        raw_scale: float | None,
        channel_swap: Sequence[int] | None,
        precision: str,
    ) -> None:
        Net.__init__(self, model_file, pb.TEST, weights=pretrained_file, precision=precision)
        if not self.inputs or len(self.blobs[self.inputs[0]].dims) != 4:
            raise Error(
                f"a {type(self).__name__} needs a deploy net, with an input of N x K x H x W "
                f"images, but this is {self!r}"
            )
        name = self.inputs[0]
        self.transformer = Transformer({name: self.blobs[name].dims})
        self.transformer.set_transpose(name, (2, 0, 1))
        if mean is not None:
            self.transformer.set_mean(name, mean)
        if input_scale is not None:
            self.transformer.set_input_scale(name, input_scale)
        if raw_scale is not None:
            self.transformer.set_raw_scale(name, raw_scale)
        if channel_swap is not None:
            self.transformer.set_channel_swap(name, channel_swap)

    def _first_output(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """The net's first output for each H x W x K image."""
        name = self.inputs[0]
        items = {name: np.array([self.transformer.preprocess(name, image) for image in images])}
        return self.forward_all(None, **items)[self.outputs[0]]
