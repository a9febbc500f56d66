"""Rules for YOLO's detections."""

from typing import Any

import numpy as np

from recaffe.export.graph import END, Graph, Value, Values
from recaffe.export.rule import rule


@rule("Yolov3DetectionOutput", "YoloDetectionOutput")
def yolo_detections(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    batch = bottom[0].size(0)
    grids = [_candidates(layer, *pair) for pair in zip(bottom, layer.anchors, strict=True)]
    rows = g.concat(grids, 1)
    boxes, scores = rows.part(2, 2, 6), rows.part(2, 1, 2).transpose(0, 2, 1)
    count = rows.shape().take([1], 0)
    settings = count, [layer.overlap], [layer.threshold]
    kept = boxes.op("NonMaxSuppression", scores, *settings, dtype=np.int64)
    images = kept.take([0], 1).cast(np.float32)
    found = g.concat([images, rows.op("GatherND", kept.take([0, 2], 1))], 1)

    # The rows that stand for "nothing found" are appended, and cut off again if something was.
    blanks = g.concat([g.arange(batch).cast(np.float32).unsqueeze(1), g.full([batch, 6], -1)], 1)
    length = kept.shape().take([0], 0)
    end = g.where(length > 0, length, g.sizes([batch]))
    return g.concat([found, blanks], 0).part(0, 0, end).reshape(1, 1, -1, 7)


def _candidates(layer: Any, head: Value, anchors: np.ndarray) -> Value:
    """Class, score, x1, y1, x2, y2 of each anchor of each cell, as (images, boxes, 6)."""
    g, last = head.graph, layer.coordinates
    height, width = head.sizes(2)
    raw = head.transpose(0, 2, 3, 1).op("Reshape", g.sizes([0, 0, 0, len(anchors), -1]))
    step = last // 4
    columns = g.arange(width).cast(np.float32).reshape(1, -1, 1, 1) * [1, 0]
    rows = g.arange(height).cast(np.float32).reshape(-1, 1, 1, 1) * [0, 1]
    grid = g.floats([width, height])
    centres = (raw.take([0, step], 4).op("Sigmoid") + (columns + rows)) / grid
    reach = raw.take([2 * step, 3 * step], 4).op("Exp") * (anchors / 2) / grid

    scores, logits = raw.take([last], 4).op("Sigmoid"), raw.part(4, last + 1, END)
    if step == 2:
        scores *= 1 - raw.take([1, 3, 5, 7], 4).op("Sigmoid").mean([4])
    best = logits.max([4])
    if layer.uses_softmax:
        scores /= (logits - best).op("Exp").sum([4])
    else:
        scores *= best.op("Sigmoid")
    classes = logits.op("ArgMax", axis=4, dtype=np.int64).cast(np.float32) + 1
    table = g.concat([classes, scores, centres - reach, centres + reach], 4)
    return table.op("Reshape", g.sizes([0, -1, 6]))
