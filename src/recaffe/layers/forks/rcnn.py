"""Faster R-CNN's region proposals, and its loss for box offsets."""

import ast
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, built_in_class, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.layers.python import replaces
from recaffe.schedule.attributes import Detection
from recaffe.schedule.values import Array

#: The keys of the Python layer's `param_str`, and the fields of `proposal_param` they stand for.
_PYTHON_KEYS = {
    "feat_stride": "feat_stride",
    "base_size": "base_size",
    "min_size": "min_size",
    "scales": "scale",
    "ratios": "ratio",
    "pre_nms_topn": "pre_nms_topn",
    "post_nms_topn": "post_nms_topn",
    "nms_thresh": "nms_thresh",
}


@replaces("rpn.proposal_layer", "ProposalLayer")
@replaces("proposal_layer", "ProposalLayer")
@register("Proposal")
class Proposal(Layer):
    """Faster R-CNN's regions of interest, from the outputs of its region proposal network.

    The bottoms are scores (N, 2 A, H, W), background first; offsets (N, 4 A, H, W); and a row of
    height, width and scale for each image. A is the number of anchors: each `ratio` (0.5, 1, 2) at
    each `scale` (8, 16, 32). The anchors of all cells are moved by the offsets and clipped to the
    image; those below `min_size` are dropped, the best `pre_nms_topn` go through non-maximum
    suppression, and `post_nms_topn` are kept. The top has rows of image index, x1, y1, x2, y2, and
    a second top their scores.

    It also replaces the Python layer `rpn.proposal_layer.ProposalLayer` where that cannot or
    may not be imported, with the settings in its `param_str` and py-faster-rcnn's defaults.
    """

    fields = ("proposal_param",)
    bottom_count = Count(3, 3)
    top_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.proposal_param
        if self.param.type == "Python":
            param = _from_param_str(self.param.python_param.param_str, self.phase)
        self.settings = param
        self.ratios = list(param.ratio) or [0.5, 1, 2]
        self.scales = list(param.scale) or [8, 16, 32]
        check_positive(feat_stride=param.feat_stride, base_size=param.base_size)
        for name, values in (("ratio", self.ratios), ("scale", self.scales)):
            for value in values:
                check_positive(**{name: value})
        top[0].reshape(1, 5)
        for blob in top[1:]:
            blob.reshape(1, 1)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, channels, h, w = image_dims(bottom[0], "the scores")
        anchors = len(self.ratios) * len(self.scales)
        if channels != 2 * anchors or bottom[1].dims != (n, 4 * anchors, h, w):
            raise Error(
                f"{len(self.ratios)} ratios at {len(self.scales)} scales need scores with "
                f"{2 * anchors} channels and offsets with {4 * anchors}, but their shapes are "
                f"{bottom[0].dims} and {bottom[1].dims}"
            )
        longer_rows = bottom[2].dims[:1] == (n,) and bottom[2].count > 3 * n
        if n == 0 or not (bottom[2].count == 3 * n or longer_rows):
            raise Error(
                f"its third bottom must hold height, width and scale for each of {n} images, but "
                f"has the shape {bottom[2].dims}"
            )

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        scores, offsets, images = (blob.values.read_host() for blob in bottom)
        n, channels, h, w = scores.shape
        x, y = np.meshgrid(np.arange(w), np.arange(h))
        cells = np.stack([x, y, x, y], axis=-1).reshape(-1, 1, 4) * self.settings.feat_stride
        anchors = (cells + self.anchors()).reshape(-1, 4).astype(scores.dtype)
        scores = scores[:, channels // 2 :].transpose(0, 2, 3, 1).reshape(n, 1, len(anchors), 1)
        offsets = offsets.transpose(0, 2, 3, 1).reshape(n, 1, len(anchors), 1, 4)
        found = []
        for index, image in enumerate(images.reshape(n, -1)):
            search = self._search(*image[:3])
            found += self.backend.detect(offsets[index], scores[index], anchors[None], search)
            found[-1][:, 0] = index
        rows = np.concatenate(found)[:, [0, 3, 4, 5, 6, 2]]
        for blob, part in zip(top, (rows[:, :5], rows[:, 5:]), strict=False):
            blob.reshape(part.shape)
            blob.values.assign_host(part)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False

    def anchors(self) -> np.ndarray:
        """The anchors of the first cell, as (A, 4)."""
        base, ratios = self.settings.base_size, np.array(self.ratios)
        widths = np.round(base / np.sqrt(ratios))
        sizes = np.stack([widths, np.round(widths * ratios)], axis=-1)
        halves = (sizes[:, None] * np.array(self.scales)[:, None] - 1).reshape(-1, 2) / 2
        return (base - 1) / 2 + np.concatenate([-halves, halves], axis=1)

    def _search(self, height: float, width: float, scale: float) -> Detection:
        settings = self.settings
        return Detection(
            extent=1.0,
            bounds=(float(width - 1), float(height - 1)),
            min_size=float(settings.min_size * scale),
            top_k=settings.pre_nms_topn or None,
            keep_top_k=settings.post_nms_topn or None,
            overlap=settings.nms_thresh,
        )


def _from_param_str(text: str, phase: int) -> pb.ProposalParameter:
    """The settings in the little YAML that these layers use: `'key': value` by line or in {}."""
    param = pb.ProposalParameter()
    if phase == pb.TRAIN:
        param.pre_nms_topn, param.post_nms_topn = 12000, 2000
    lines = text.replace("!!python/tuple", "").strip().removeprefix("{").removesuffix("}")
    entries = ",".join(line.strip(" ,") for line in lines.splitlines() if line.strip())
    try:
        mapping = ast.parse("{" + entries + "}", mode="eval").body
        if not isinstance(mapping, ast.Dict):
            raise ValueError("it is not a mapping")
        for key, node in zip(mapping.keys, mapping.values, strict=True):
            name = key.id if isinstance(key, ast.Name) else ast.literal_eval(key or "")
            field = _PYTHON_KEYS.get(str(name).lower())
            if field is None:
                raise ValueError(f"{name!r} is none of {', '.join(_PYTHON_KEYS)}")
            param.MergeFrom(pb.ProposalParameter(**{field: ast.literal_eval(node)}))
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError) as why:
        raise Error(f"the built-in proposal layer cannot use param_str {text!r}: {why}") from None
    return param


@register("SmoothL1Loss")
class SmoothL1Loss(Layer):
    """Fast R-CNN's loss for box offsets: sum(outer f(inner (a - b))) / N.

    f(d) = (sigma d)² / 2 where |d| < 1 / sigma², and |d| - 1 / (2 sigma²) elsewhere. The bottoms
    are a and b, then optionally the inner weights and the outer weights, all of one size. With
    a `loss_param` or a second top, as in R-FCN's MATLAB nets, it is SmoothL1LossOHEM.
    """

    fields = ("smooth_l1_loss_param",)
    bottom_count = Count(2, 4)
    is_loss = True
    backward_reads = Reads.BOTTOMS

    def __new__(cls, *arguments: Any) -> Any:
        if cls is SmoothL1Loss and arguments:
            param = arguments[0]
            is_plain = len(param.bottom) < 4 and param.smooth_l1_loss_param.sigma == 1
            if is_plain and (param.loss_param.ListFields() or len(param.top) == 2):
                return built_in_class("SmoothL1LossOHEM")(*arguments)
        return super().__new__(cls)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.loss_param
        fields = [field.name for field, _ in param.ListFields()]
        if fields and (fields, param.normalization) != (["normalization"], param.BATCH_SIZE):
            raise Error(
                "with sigma or outer weights it divides by the batch size, and takes no loss_param"
            )

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        sigma = self.param.smooth_l1_loss_param.sigma
        check_positive(sigma=sigma)
        self.steepness = min(max(sigma**2, 1e-30), 1e30)
        dims = bottom[0].dims
        for blob in bottom[1:]:
            if blob.dims[:1] != dims[:1] or blob.count != math.prod(dims):
                raise Error(f"its bottoms must agree in size, but are {dims} and {blob.dims}")
        self.batch = max(dims[0], 1) if dims else 1
        top[0].reshape(())

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        a, b, inner, outer = self._operands(bottom)
        distance = self.xp.abs(inner * (a - b))
        near = self.xp.clip(distance, max=1 / self.steepness)
        losses = 0.5 * self.steepness * near * near + (distance - near)
        top[0].values.assign(self.xp.sum(outer * losses) / self.batch)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        a, b, inner, outer = self._operands(bottom)
        slope = self.xp.clip(self.steepness * inner * (a - b), -1.0, 1.0)
        gradient = slope * inner * outer * (top[0].gradient.read() / self.batch)
        for index, blob in enumerate(bottom):
            if propagate_down[index] and index < 2:
                blob.gradient.assign(-gradient if index else gradient)
            elif propagate_down[index]:
                blob.gradient.clear()

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index < 2

    def _operands(self, bottom: Blobs) -> list[Array]:
        arrays = [self.xp.reshape(blob.values.read(), bottom[0].dims) for blob in bottom]
        return arrays + [1.0] * (4 - len(arrays))
