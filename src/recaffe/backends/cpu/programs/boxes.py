"""A detector's priors, its detections, and pooling over regions."""

import math

from recaffe.backends.cpu.jit.program import Program, Ref
from recaffe.backends.cpu.kernels import boxes, regions
from recaffe.backends.cpu.programs.common import LINE, round_up
from recaffe.schedule.attributes import Detection, PriorGrid
from recaffe.schedule.values import Shape

DETECT_OPERANDS = ("offsets", "scores", "priors", "y", "counts")


def prior_boxes(program: Program, grids: tuple[PriorGrid, ...]) -> None:
    (y,), floats = program.operands("y"), sum([grid.floats for grid in grids])
    tasks, parts = program.task_count(2 * floats, max([grid.size[1] for grid in grids])), []
    for grid in grids:
        limits = (0, 1) if grid.clip else (-math.inf, math.inf)
        numbers = grid.cell, len(grid.cell) // 3, *grid.size, *grid.steps, *grid.image, *limits
        g = dict(zip(boxes.Grid._fields, numbers, strict=True))
        kernel = boxes.prior_boxes()
        parts.append(program.part(kernel, 1, tasks=tasks, g=g, boxes=y, variances=y.at(floats)))
        y = y.at(grid.floats)
    program.launch_together(tasks, parts)


def detect(program: Program, batch: int, priors: int, settings: Detection) -> None:
    """`y` has room for each image's rows, and `counts` says how many it has."""
    _detect(program, batch, priors, settings, program.operands(*DETECT_OPERANDS))


def detect_into_table(
    program: Program, batch: int, priors: int, settings: Detection, rows: int
) -> None:
    """`y` gets the rows of all images one after another, and then zeros."""
    *inputs, y = program.operands(*DETECT_OPERANDS[:-1])
    room = settings.room(priors)[1]
    found, counts = program.scratch(batch * room * boxes.ROW), program.scratch(2 * batch)
    _detect(program, batch, priors, settings, [*inputs, found, counts])
    sizes = {"batch": batch, "room": room, "rows": rows}
    program.launch(boxes.join_rows(), 1, found=found, counts=counts, y=y, **sizes)


def _detect(
    program: Program, batch: int, priors: int, settings: Detection, refs: list[Ref]
) -> None:
    operands = dict(zip(DETECT_OPERANDS, refs, strict=True))
    (class_room, image_room), classes = settings.room(priors), settings.classes
    high_x, high_y = settings.bounds or (math.inf, math.inf)
    search = settings._asdict() | {
        "priors": priors,
        "low": 0 if settings.bounds else -math.inf,
        "high_x": high_x,
        "high_y": high_y,
        "has_min_size": settings.min_size is not None,
        "min_size": settings.min_size or 0,
        "top_k": priors if settings.top_k is None else settings.top_k,
        "class_room": class_room,
        "room": image_room,
    }
    lanes = classes + program.target.width
    floats = {
        "heap": 2 * priors * classes,
        "ranks": 2 * lanes,
        "floors": lanes,
        "seen": 2 * classes,
        "kept": 2 * classes,
        "bars": classes,
        "planes": 5 * classes * class_room,
        "rows": boxes.ROW * image_room,
    }
    tasks = min(program.task_count(batch * priors * classes, batch), program.threads)
    stride = sum([round_up(count, LINE) for count in floats.values()])
    rooms = {"stride": stride, **{name: program.scratch(count) for name, count in floats.items()}}
    program.scratch((tasks - 1) * stride)
    program.launch(
        boxes.detect(), tasks, tasks=tasks, batch=batch, s=search, rooms=rooms, **operands
    )


def region_pool(program: Program, image: Shape, bins: Shape, scale: float, averages: bool) -> None:
    rois, x, y, status, code = program.operands("rois", "x", "y", "status", "code")
    count, channels, rows, columns = bins
    program.launch(
        regions.check_regions(), 1, rois=rois, count=count, batch=image[0], status=status, code=code
    )
    tasks = program.task_count(8 * math.prod(bins), count)
    numbers = (
        tasks,
        count,
        *image,
        channels,
        rows,
        columns,
        min(scale, 2**31) if averages else scale,
    )
    sizes = dict(zip(regions.Sizes._fields, numbers, strict=True))
    program.launch(regions.region_pool(averages), tasks, s=sizes, rois=rois, x=x, y=y)
