"""The ops of detectors."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.programs import boxes
from recaffe.schedule import ops


def prior_boxes(op: ops.PriorBoxes, b: Binding) -> None:
    if b.count(op.y):
        b.launch(boxes.prior_boxes, op.grids, y=op.y)


def region_pool(op: ops.RegionPool, b: Binding) -> None:
    if b.count(op.x):
        key = b.shapes[op.image], b.shapes[op.y], op.scale, op.averages
        b.launch(boxes.region_pool, *key, rois=op.x, x=op.image, y=op.y, **b.status())
