"""What the check of an export, in any format, must know about some layer types."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe.dnn import functions, resizing
from recaffe.layer import Blobs, Layer, built_in_class
from recaffe.schedule.values import Shape

#: Makes up valid contents of some shape, given the layer that will read them and its bottoms.
Sample = Callable[[np.random.Generator, Shape, Any, Blobs], np.ndarray]


@dataclass(frozen=True)
class Facts:
    #: Whether the layer can hide an error in its bottoms, or turn a rounding error into another
    #: answer. The check then compares its bottoms too, and gives both sides the same ones.
    decides: bool | Callable[[Any], bool] = False
    #: The axis of the tops whose length depends on the bottoms' contents.
    counted_axis: int | None = None
    #: What the check feeds to the bottoms, by index, that cannot take just any numbers.
    samples: Mapping[int, Sample] = field(default_factory=dict)


def facts_for(layer: Layer) -> Facts:
    """Those of its class, or of the nearest that it derives from."""
    return next((_FACTS[cls] for cls in type(layer).__mro__ if cls in _FACTS), Facts())


def _priors(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    corners = rng.uniform(0.05, 0.45, shape)
    return corners + np.resize([0, 0, 0.5, 0.5], shape)


def _image_sizes(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    rows = np.ones((bottom[0].dims[0], math.prod(shape) // bottom[0].dims[0]))
    rows[:, :2] = np.multiply(bottom[0].dims[2:], layer.settings.feat_stride)
    return rows.reshape(shape)


def _words(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return rng.integers(layer.rows, size=shape)


def _indices(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return np.broadcast_to(np.arange(math.prod(shape[2:])).reshape(shape[2:]), shape)


def _continuations(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return rng.random(shape) < 0.8


def _regions(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    batch, _, height, width = bottom[0].dims
    scale = getattr(layer.param, layer.fields[0]).spatial_scale
    count = math.prod(shape) // 5
    corners = np.sort(rng.random((count, 2, 2)), axis=1) * [width / scale, height / scale]
    return np.column_stack([rng.integers(batch, size=count), corners.reshape(-1, 4)]).reshape(shape)


def _items(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return rng.integers(bottom[0].dims[0], size=shape)


def _flags(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return np.resize([1, 0, 1], shape)


def _labels(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return rng.integers(getattr(layer, "view", layer).classes, size=shape)


def _symbols(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    return rng.integers(bottom[0].dims[2], size=shape)


def _true_boxes(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    rows = np.zeros((math.prod(shape) // 8, 8))
    rows[:, 1], rows[:, 3:7] = layer.background == 0, _priors(rng, (len(rows), 4), layer, bottom)
    return rows.reshape(shape)


_BY_TYPE = {
    "ArgMax CTCGreedyDecoder Sigmoid Softmax Threshold": Facts(True),
    "BatchReindex": Facts(True, samples={1: _items}),
    "DetectionOutput": Facts(True, 2, {2: _priors}),
    "Embed": Facts(True, samples={0: _words}),
    "Filter": Facts(True, 0, {-1: _flags}),
    "LSTM RNN": Facts(samples={1: _continuations}),
    "LSTMUnit": Facts(samples={2: _continuations}),
    "Pooling": Facts(lambda layer: len(layer.param.top) == 2),
    "Proposal": Facts(True, 0, {2: _image_sizes}),
    "PSROIPooling ROIPooling": Facts(True, samples={1: _regions}),
    "Upsample": Facts(samples={1: _indices}),
    "YoloDetectionOutput Yolov3DetectionOutput": Facts(True, 2),
    # Only an export to PyTorch has these.
    "Accuracy CenterLoss HingeLoss InfogainLoss LargeMarginInnerProduct MultinomialLogisticLoss "
    "SoftmaxWithLoss SoftmaxWithLossOHEM": Facts(True, samples={1: _labels}),
    "BoxAnnotatorOHEM": Facts(True, samples={0: _flags}),
    "CtcLoss": Facts(True, samples={1: _symbols}),
    "MultiBoxLoss": Facts(True, samples={2: _priors, 3: _true_boxes}),
}
_FACTS: dict[type, Facts] = {
    **{built_in_class(name): facts for names, facts in _BY_TYPE.items() for name in names.split()},
    functions.Function: Facts(True),
    functions.LogSoftmax: Facts(True),
    resizing.MaxUnpool: Facts(samples={1: _indices}),
}
