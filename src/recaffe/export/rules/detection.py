"""Rules for the heads of detectors: PriorBox, DetectionOutput and Proposal."""

from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.export.graph import END, Graph, Size, Value, Values
from recaffe.export.rule import rule
from recaffe.formats import caffe_pb2 as pb

#: The score of a box that has been ruled out.
_NONE = float(np.finfo(np.float32).min)
_FAR = 2**20


@rule("PriorBox")
def prior_box(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    height, width = bottom[0].sizes(2)
    image = g.floats(list(layer.image_size or bottom[1].sizes(2)[::-1]) * 2)
    steps = list(layer.steps) * 2 if layer.steps else image / g.floats([width, height] * 2)
    boxes = ((_cells(g, height, width) + layer.centres) * steps + layer.corners) / image
    if layer.param.prior_box_param.clip:
        boxes = boxes.op("Clip", 0, 1)
    variances = g.constant(layer.variances).op("Expand", boxes.shape())
    return g.concat([boxes, variances], 0).reshape(1, 2, -1)


def _cells(g: Graph, height: Size, width: Size) -> Value:
    """x, y, x, y for each cell of a map, as (height, width, 1, 4)."""
    columns = g.arange(width).cast(np.float32).reshape(1, -1, 1, 1) * [1, 0, 1, 0]
    rows = g.arange(height).cast(np.float32).reshape(-1, 1, 1, 1) * [0, 1, 0, 1]
    return columns + rows


@rule("DetectionOutput")
def detection_output(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    rows, batch = _found(g, layer, bottom), bottom[0].size(0)
    # The rows that stand for "nothing found" are appended, and cut off again if something was.
    indices = g.arange(batch).cast(np.float32).unsqueeze(1)
    blanks = g.concat([indices, g.full([batch, 6], -1)], 1)
    found = g.sizes([rows.size(0)])
    end = g.where(found > 0, found, g.sizes([batch]))
    return g.concat([rows, blanks], 0).part(0, 0, end).reshape(1, 1, -1, 7)


def padded_detections(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    """OpenCV's format."""
    rows, least = _found(g, layer, bottom), bottom[0].size(0) * layer.least_rows()
    end = least
    if layer.keep_top_k is None:
        found, blanks = g.sizes([rows.size(0)]), g.sizes([least])
        end = g.where(found > blanks, found, blanks)
    return g.concat([rows, g.full([least, 7], 0)], 0).part(0, 0, end).reshape(1, 1, -1, 7)


def _found(g: Graph, layer: Any, bottom: Values) -> Value:
    """The rows of all detections, in the layer's order."""
    # `eta` lowers the threshold only while that is above 0.5.
    if layer.eta != 1 and layer.overlap > 0.5:
        raise Error(
            f"eta is {layer.eta:g}, but ONNX's suppression has a fixed threshold. Remove eta, "
            "which OpenCV 4 ignored too. Or name the layer's three bottoms in -outputs, decode "
            "the boxes yourself, and give eta to NMSBoxes."
        )
    labels = [label for label in range(layer.classes) if label != layer.background]
    if not labels:
        raise Error("its only class is the background")
    batch, priors = bottom[0].size(0), bottom[2].count(2) // 4
    boxes = _decode(g, layer, bottom).reshape(-1, 4)

    # Each class of each image is a group, which is suppressed on its own.
    scores = bottom[1].reshape(batch, priors, layer.classes).transpose(0, 2, 1).take(labels, 1)
    count = priors if layer.top_k is None else g.smaller(priors, layer.top_k)
    scores, chosen = scores.top_k(count, 2)
    chosen = (chosen + g.arange(batch).reshape(-1, 1, 1) * priors) * layer.boxes_per_prior
    if layer.boxes_per_prior > 1:
        chosen += np.reshape(labels, (-1, 1))
    boxes = boxes.take(chosen.reshape(batch * len(labels), count), 0)
    threshold = max(layer.threshold, _NONE)
    kept = _suppress(boxes, scores, count, layer.extent, count, layer.overlap, threshold)

    scores = scores.reshape(-1)
    left = _keep_only(scores, kept, scores.take(kept, 0), 0)
    each, limit = count * len(labels), END if layer.keep_top_k is None else layer.keep_top_k
    if layer.by_score or layer.keep_top_k is not None:
        left = left.reshape(batch, each)
        values, best = left.top_k(g.smaller(each, limit), 1)
        left = (values if layer.by_score else _keep_only(left, best, values, 1)).reshape(-1)
    kept = (left > _NONE).op("NonZero", dtype=np.int64).squeeze(0)
    if layer.by_score:
        kept = (best + g.arange(batch).unsqueeze(1) * each).reshape(-1).take(kept, 0)

    groups = kept // count
    images = (groups // len(labels)).cast(np.float32)
    classes = g.constant(labels).take(groups.op("Mod", len(labels)), 0)
    columns = [column.unsqueeze(1) for column in (images, classes, scores.take(kept, 0))]
    return g.concat([*columns, boxes.reshape(-1, 4).take(kept, 0)], 1)


def _decode(g: Graph, layer: Any, bottom: Values) -> Value:
    """All boxes, as (images, priors, boxes for each prior, 4)."""
    param = layer.param.detection_output_param
    offsets = bottom[0].reshape(bottom[0].size(0), -1, layer.boxes_per_prior, 4)
    priors, variances = (
        bottom[2].slice([0, 1], [0, i], [1, i + 1]).reshape(-1, 1, 4) for i in (0, 1)
    )
    if not param.variance_encoded_in_target:
        offsets *= variances
    starts, ends = _halves(priors)
    sizes = ends - starts + layer.extent
    if param.code_type == pb.PriorBoxParameter.CENTER_SIZE:
        boxes = _move(starts, sizes, offsets)
    elif param.code_type == pb.PriorBoxParameter.CORNER_SIZE:
        boxes = priors + offsets * g.concat([sizes, sizes], -1)
    else:
        boxes = priors + offsets
    if not param.clip:
        return boxes
    to_image = layer.extent and len(bottom) == 4
    bounds = g.floats(bottom[3].sizes(2)[::-1] * 2) - 1 if to_image else list(layer.bounds * 2)
    return boxes.op("Min", bounds).op("Relu")


@rule("Proposal")
def proposal(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    settings, first_anchors = layer.settings, layer.anchors()
    batch, _, height, width = bottom[0].sizes()
    anchors = (_cells(g, height, width) * settings.feat_stride + first_anchors).reshape(-1, 4)
    starts, ends = _halves(anchors)
    offsets = bottom[1].transpose(0, 2, 3, 1).reshape(batch, -1, 4)
    images = bottom[2].reshape(batch, 1, -1)
    boxes = _move(starts, ends - starts + 1, offsets)
    boxes = boxes.op("Min", images.take([1, 0, 1, 0], 2) - 1).op("Relu")

    starts, ends = _halves(boxes)
    shortest = g.op("Min", *((ends - starts + 1).take(side, 2) for side in (0, 1)))
    scores = bottom[0].part(1, len(first_anchors), END).transpose(0, 2, 3, 1).reshape(batch, -1)
    small = shortest < images.take(2, 2) * settings.min_size
    total = height * width * len(first_anchors)
    count = g.smaller(total, settings.pre_nms_topn or END)
    scores, chosen = g.where(small, g.constant(_NONE), scores).top_k(count, 1)
    boxes = boxes.reshape(-1, 4).take(chosen + g.arange(batch).unsqueeze(1) * total, 0)
    limit = settings.post_nms_topn or count
    kept = _suppress(boxes, scores, count, 1.0, limit, settings.nms_thresh, _NONE)
    indices = (kept // count).cast(np.float32).unsqueeze(1)
    regions = g.concat([indices, boxes.reshape(-1, 4).take(kept, 0)], 1)
    return [regions, scores.reshape(-1, 1).take(kept, 0)][: len(top)]


def _halves(boxes: Value) -> tuple[Value, Value]:
    return boxes.part(-1, 0, 2), boxes.part(-1, 2, 4)


def _move(starts: Value, sizes: Value, offsets: Value) -> Value:
    shifts, growths = _halves(offsets)
    centres = starts + sizes * (shifts + 0.5)
    reach = sizes * 0.5 * growths.op("Exp")
    return starts.graph.concat([centres - reach, centres + reach], -1)


def _suppress(
    boxes: Value,
    scores: Value,
    count: Size,
    extent: float,
    limit: Size,
    overlap: float,
    floor: float,
) -> Value:
    """The flat indices of the survivors among groups of `count` boxes: (groups, count, 4)."""
    g = boxes.graph
    starts, ends = _halves(boxes)
    # ONNX would turn an inverted box round, while in Caffe it overlaps nothing.
    boxes = g.concat([starts, (ends + extent).op("Max", starts)], -1)
    if g.for_opencv:  # It takes any two empty boxes for the same, so each gets a place far away.
        places = (g.arange(count).cast(np.float32) * -2 - _FAR).unsqueeze(1) + np.repeat([0, 1], 2)
        is_empty = 1 - ((ends + extent - starts) > 0).cast(np.float32)
        boxes = g.where(is_empty.max([2]) > 0, places, boxes)
    scores = scores.reshape(-1, 1, count)
    if floor < 0:  # OpenCV 5 refuses such a threshold. The scores fall, so their ranks will do.
        ranks = (g.sizes([count]) - g.arange(count)).cast(np.float32)
        scores, floor = (scores > floor).cast(np.float32) * ranks, 0
    settings = (g.sizes([limit]), [min(overlap, 1)], [floor])
    found = boxes.op("NonMaxSuppression", scores, *settings, dtype=np.int64)
    return found.take(0, 1) * count + found.take(2, 1)


def _keep_only(like: Value, indices: Value, values: Value, axis: int) -> Value:
    return like.graph.full(like.shape(), _NONE).op("ScatterElements", indices, values, axis=axis)
