"""The ops of detectors."""

import math

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.operations.maps import clear
from recaffe.backends.cpu.programs import boxes
from recaffe.schedule import ops


def prior_boxes(op: ops.PriorBoxes, b: Binding) -> None:
    if b.count(op.y):
        b.launch(boxes.prior_boxes, op.grids, y=op.y)


def detect(op: ops.Detect, b: Binding) -> None:
    batch, priors = b.shapes[op.scores][0], math.prod(b.shapes[op.priors][2:]) // 4
    if not batch * op.settings.room(priors)[1]:
        clear(op.y, b)
        return
    operands = {"offsets": op.offsets, "scores": op.scores, "priors": op.priors, "y": op.y}
    b.launch(boxes.detect_into_table, batch, priors, op.settings, b.shapes[op.y][2], **operands)


def region_pool(op: ops.RegionPool, b: Binding) -> None:
    if b.count(op.x):
        key = b.shapes[op.image], b.shapes[op.y], op.scale, op.averages
        b.launch(boxes.region_pool, *key, rois=op.x, x=op.image, y=op.y, **b.status())
