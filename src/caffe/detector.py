"""A net that scores windows of images, as in R-CNN (Girshick et al., arXiv:1311.2524)."""

import importlib
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffe import io
from caffe._image_net import ImageNetwork
from recaffe.errors import Error
from recaffe.net.pycaffe import FilePath, NetSource

__all__ = ["Detector"]


class Detector(ImageNetwork):
    """Warps windows to the net's input and scores them.

    With `context_pad`, a border of that many input pixels shows the window's surroundings.
    `precision` is as for `Net`. The other arguments set up `transformer`, a `caffe.io.Transformer`.
    """

    def __init__(
        self,
        model_file: NetSource,
        pretrained_file: FilePath,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
        *,
        precision: str = "float32",
    ) -> None:
        super().__init__(
            model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap, precision
        )
        self.configure_crop(context_pad)

    def detect_windows(self, images_windows: Iterable[tuple[Any, Any]]) -> list[dict[str, Any]]:
        """Score pairs of an image file and its windows, each (ymin, xmin, ymax, xmax).

        Returns a dict for each window, with its `window`, `prediction` and `filename`.
        """
        detections = []
        for filename, windows in images_windows:
            image, windows = io.load_image(filename), list(windows)
            scores = self._first_output(self.crop(image, window) for window in windows)
            detections += [
                {"window": window, "prediction": scores[index], "filename": filename}
                for index, window in enumerate(windows)
            ]
        return detections

    def detect_selective_search(self, image_fnames: Iterable[FilePath]) -> list[dict[str, Any]]:
        """Score the windows that the MATLAB wrapper `selective_search_ijcv_with_python` finds."""
        search = importlib.import_module("selective_search_ijcv_with_python")
        paths = [os.path.abspath(name) for name in image_fnames]
        windows = search.get_windows(paths, cmd="selective_search_rcnn")
        return self.detect_windows(zip(paths, windows, strict=True))

    def crop(self, im: np.ndarray, window: ArrayLike) -> np.ndarray:
        """The window's pixels. With context it is warped too, and the mean fills in past edges."""
        top, left, bottom, right = np.asarray(window, np.float64)
        if not self.context_pad:
            return im[int(top) : int(bottom), int(left) : int(right)]
        rows, target_rows = self._widen(top, bottom, im.shape[0], self.crop_dims[0])
        columns, target_columns = self._widen(left, right, im.shape[1], self.crop_dims[1])
        canvas = np.ones(self.crop_dims, np.float32) * self.crop_mean
        target = canvas[target_rows, target_columns]
        if im[rows, columns].size == 0:
            raise Error(f"the window {window!s} lies outside the image, which is {im.shape[:2]}")
        target[...] = io.resize_image(im[rows, columns], target.shape[:2])
        return canvas

    def configure_crop(self, context_pad: int | None) -> None:
        """Set the border of context, and the colour for the part of it that is past the image."""
        name = self.inputs[0]
        to_image = np.argsort(self.transformer.transpose[name])
        self.crop_dims = np.array(self.blobs[name].dims[1:])[to_image]
        self.context_pad = context_pad
        if not context_pad:
            return
        if 2 * context_pad >= min(self.crop_dims[:2]):
            raise Error(f"context_pad {context_pad} leaves nothing of a {self.crop_dims} input")
        # What preprocessing turns into zeros.
        self.crop_mean = self.transformer.deprocess(name, np.zeros(self.blobs[name].dims[1:]))

    def _widen(self, first: float, last: float, limit: int, size: int) -> tuple[slice, slice]:
        """Along one axis: the pixels of a window with its context, and where they go in the input.

        As in pycaffe, lengths count the last pixel, although the slice leaves it out.
        """
        half = (last - first + 1) / 2
        reach = size / (size - 2 * (self.context_pad or 0)) * half
        start, stop = round(first + half - reach), round(first + half + reach)
        scale = size / (stop - start + 1)
        offset = round(max(0, -start) * scale)
        start, stop = min(max(start, 0), limit), min(max(stop, 0), limit)
        return slice(start, stop), slice(offset, offset + round((stop - start + 1) * scale))
