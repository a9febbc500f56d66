"""OpenCV's Model classes: a net, the way from a frame to its input, and from its output back."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from recaffe.dnn.arguments import as_scalar, as_size
from recaffe.dnn.images import as_image, to_blob
from recaffe.dnn.net import Net
from recaffe.dnn.reading import readNet
from recaffe.errors import Error

#: The scale that OpenCV tells a Faster R-CNN its image has been resized by.
_RCNN_SCALE = 1.6


class Model:
    """From a `Net`, or from the two files in either order. The setters return the model.

    The size of the input is at first the one that the prototxt declares.
    """

    __module__ = "caffe.dnn"

    def __init__(self, model: Any = None, config: Any = "", *, network: Net | None = None) -> None:
        given = model if network is None else network
        self._net = given if isinstance(given, Net) else readNet(given, config)
        self._outputs: Sequence[str] = self._net.getUnconnectedOutLayersNames()
        shape = self._net._passes.shapes().get(self._net._first_input or "", ())
        self.setInputParams(size=shape[:1:-1] if len(shape) == 4 else None)

    def setInputParams(
        self,
        scale: float = 1.0,
        size: Sequence[int] | None = None,
        mean: Any = None,
        swapRB: bool = False,
        crop: bool = False,
    ) -> None:
        """Set all five at once, as for `blobFromImage`."""
        self._size, self._means = as_size(size), as_scalar(mean, "mean")
        self._scales, self._swaps, self._crops = np.full(4, scale, np.float32), swapRB, crop

    def setInputSize(
        self, size: Any = None, height: int | None = None, *, width: int | None = None
    ) -> Self:
        """`setInputSize((width, height))` or `setInputSize(width, height)`."""
        self._size = as_size(size if height is None else (size if width is None else width, height))
        return self

    def setInputMean(self, mean: Any) -> Self:
        self._means = as_scalar(mean, "mean")
        return self

    def setInputScale(self, scale: Any) -> Self:
        """One factor, or one for each channel."""
        scales = as_scalar(scale, "scale")
        self._scales = scales if scales[1:].any() else np.full(4, scales[0])
        return self

    def setInputCrop(self, crop: bool) -> Self:
        self._crops = crop
        return self

    def setInputSwapRB(self, swapRB: bool) -> Self:
        self._swaps = swapRB
        return self

    def setOutputNames(self, outNames: Sequence[str]) -> Self:
        self._outputs = tuple(outNames)
        return self

    def setPreferableBackend(self, backendId: int) -> Self:
        self._net.setPreferableBackend(backendId)
        return self

    def setPreferableTarget(self, targetId: int) -> Self:
        self._net.setPreferableTarget(targetId)
        return self

    def enableWinograd(self, useWinograd: bool) -> Self:
        return self

    def predict(self, frame: Any, outs: Any = None) -> tuple[np.ndarray, ...]:
        """The net's outputs for one image."""
        if 0 in self._size:
            raise Error("the input size is not set. Call setInputSize, or give setInputParams one.")
        settings = self._scales, self._size, self._means, self._swaps, self._crops
        self._net.setInput(to_blob([frame], *settings))
        if self._is_rcnn():
            self._net.setInput(np.array([[*self._size[::-1], _RCNN_SCALE]]), "im_info")
        return self._net.forward(self._outputs)

    def _is_rcnn(self) -> bool:
        return "im_info" in self._net._inputs

    def _only_output(self, frame: Any) -> np.ndarray:
        if len(self._outputs) != 1:
            raise Error(
                f"{type(self).__name__} needs one output, but the net has {list(self._outputs)}. "
                "Choose one with setOutputNames."
            )
        return self.predict(frame)[0]


class ClassificationModel(Model):
    """For a net whose output is a score for each class."""

    __module__ = "caffe.dnn"
    _softmax = False

    def classify(self, frame: Any) -> tuple[int, float]:
        """The best class and its score."""
        scores = self._only_output(frame).reshape(-1)
        if self._softmax:
            scores = np.exp(scores - scores.max())
            scores /= scores.sum()
        return int(scores.argmax()), float(scores.max())

    def setEnableSoftmaxPostProcessing(self, enable: bool) -> Self:
        self._softmax = bool(enable)
        return self

    def getEnableSoftmaxPostProcessing(self) -> bool:
        return self._softmax


class DetectionModel(Model):
    """For a net that ends in DetectionOutput."""

    __module__ = "caffe.dnn"
    _across_classes = False

    def detect(
        self, frame: Any, confThreshold: float = 0.5, nmsThreshold: float = 0.0
    ) -> tuple[Any, Any, Any]:
        """Classes, scores and boxes (x, y, width, height), or three empty tuples.

        As in OpenCV, `nmsThreshold` has no effect on these nets, which suppress by themselves.
        """
        last = self._net._numbering.entries[-1]
        if last.type != "DetectionOutput":
            raise Error(
                f"DetectionModel needs a net that ends in DetectionOutput, but {last.name!r} is a "
                f"{last.type}. Call predict, and decode its results."
            )
        outputs = self.predict(frame)
        if any(output.size % 7 for output in outputs):
            raise Error(f"not all of {list(self._outputs)} are detections. Call setOutputNames.")
        rows = np.concatenate([output.reshape(-1, 7) for output in outputs])
        rows = rows[~(rows[:, 2] < np.float32(confThreshold))]
        if not len(rows):
            return (), (), ()
        size = np.array(self._size if self._is_rcnn() else as_image(frame).shape[1::-1], np.int32)
        # Corners count as pixels, unless the box is then too small to be one.
        corners = rows[:, 3:].astype(np.int32)
        is_relative = (corners[:, 2:] - corners[:, :2] <= 1).any(1)
        corners[is_relative] = rows[is_relative, 3:] * np.tile(size, 2).astype(np.float32)
        starts = corners[:, :2].clip(0, size - 1)
        sides = np.maximum(1, np.minimum(corners[:, 2:] - corners[:, :2] + 1, size - starts))
        return rows[:, 1].astype(np.int32), rows[:, 2].copy(), np.hstack([starts, sides])

    def setNmsAcrossClasses(self, value: bool) -> Self:
        self._across_classes = bool(value)
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._across_classes


class SegmentationModel(Model):
    """For a net whose first output is a map of scores for each class."""

    __module__ = "caffe.dnn"

    def segment(self, frame: Any, mask: Any = None) -> np.ndarray:
        """The best class at each position of the output, as bytes."""
        scores = self.predict(frame)[0]
        if scores.ndim != 4:
            raise Error(f"the output must be (1, classes, height, width), but is {scores.shape}.")
        classes = scores[0].argmax(0).astype(np.uint8)
        if isinstance(mask, np.ndarray) and (mask.shape, mask.dtype) == (classes.shape, np.uint8):
            mask[...] = classes
            return mask
        return classes


class KeypointsModel(Model):
    """For a net whose output is a heat map for each point and one for the background."""

    __module__ = "caffe.dnn"

    def estimate(self, frame: Any, thresh: float = 0.5) -> Any:
        """x and y in the frame for each point, or -1 and -1 if its peak is not above `thresh`.

        An output of (1, points, 2) is taken to be the points themselves.
        """
        output = self._only_output(frame)
        if output.ndim == 3 and output.shape[2] >= 2:
            return output[0, :, :2].copy()
        if output.ndim != 4:
            raise Error(f"the output must be heat maps or (1, points, 2), but is {output.shape}.")
        _, count, height, width = output.shape
        maps = output[0, :-1].reshape(count - 1, height * width)
        rows, columns = np.divmod(maps.argmax(1), width)
        scales = np.divide(as_image(frame).shape[1::-1], (width, height), dtype=np.float32)
        points = np.column_stack([columns, rows]).astype(np.float32) * scales
        points[~(maps.max(1) > np.float32(thresh))] = -1
        return points if len(points) else ()
