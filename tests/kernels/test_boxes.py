"""Priors, detections and pooling over regions, against the reference."""

import math

import numpy as np
import pytest
from support.guards import guarded
from support.kernels import Side, assert_agrees, backend_named

from recaffe.backends.protocol import OpError
from recaffe.errors import Error
from recaffe.schedule import ops
from recaffe.schedule.attributes import Detection, PriorGrid


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def test_priors(cpu):
    def operation(side):
        rng = side.rng
        grids = tuple(
            PriorGrid(
                tuple(rng.normal(0, 3, 12 * rng.integers(1, 7)).tolist()),
                *(tuple(rng.integers(1, most, 2).tolist()) for most in (12, 9, 50)),
                clip=rng.random() < 0.5,
            )
            for _ in range(rng.integers(1, 4))
        )
        y = side.zeros((1, 2, sum(grid.floats for grid in grids)))
        side.run(ops.PriorBoxes, grids=grids, y=y)
        return [y]

    for seed in range(10):
        assert_agrees(cpu, operation, seed)


def random_search(rng):
    """Scores with ties, zeros of both signs and NaN, and boxes that overlap often."""
    batch, count, classes = pick(rng, 1, 1, 3), pick(rng, 0, 1, 13, 90), pick(rng, 1, 2, 3, 8, 21)
    settings = Detection(
        classes,
        background=pick(rng, -1, 0, 1, 50),
        boxes_per_prior=pick(rng, 1, classes),
        coding=pick(rng, 1, 2, 3),
        has_variances=pick(rng, False, True),
        extent=pick(rng, 0.0, 1.0),
        bounds=pick(rng, None, (30.0, 40.0)),
        min_size=pick(rng, None, None, 9.01),
        threshold=pick(rng, -math.inf, -0.5, 1.0),
        top_k=pick(rng, None, 0, 3, 20, 1000),
        keep_top_k=pick(rng, None, 0, 5, 40, 10**9),
        overlap=pick(rng, 0.0, 0.3001, 0.7001),
        eta=pick(rng, 1.0, 0.9),
        by_score=pick(rng, False, True),
    )
    corners = rng.uniform(0, 25, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(5, 20, corners.shape)])
    priors = np.stack([boxes, rng.uniform(0, 1, boxes.shape)])[: 1 + settings.has_variances]
    offsets = rng.normal(0, 0.3, (batch, count, settings.boxes_per_prior, 4))
    scores = rng.standard_normal((batch, count, classes)).round(pick(rng, 0, 1, 6))
    for array in (offsets, scores):
        array[rng.random(array.shape) < 0.01] = np.nan
    return offsets, scores, priors, settings


def test_detections(cpu):
    def operation(side):
        *arrays, settings = random_search(side.rng)
        for index, array in enumerate(arrays):
            arrays[index] = guarded(True)(array.size).reshape(array.shape)
            arrays[index][...] = array
        found = side.backend.detect(*arrays, settings)
        offsets, scores, priors = arrays
        y = side.random((1, 1, len(scores) * settings.room(scores.shape[1])[1] + 2, 7))
        given = {"offsets": offsets, "scores": scores, "priors": priors[None]}
        side.run(ops.Detect, settings=settings, y=y, **{k: side.given(v) for k, v in given.items()})
        tables = [np.nan_to_num(rows, nan=-7) for rows in (*found, y.read_host())]
        return *tables, *(rows[:, 2] for rows in found)

    for seed in range(80):
        assert_agrees(cpu, operation, seed)


def test_detection_checks_its_shapes():
    offsets, scores, priors = np.zeros((1, 3, 1, 4)), np.zeros((1, 3, 1)), np.zeros((1, 3, 4))
    with pytest.raises(Error, match="do not fit"):
        backend_named("cpu").detect(offsets, scores, priors, Detection(has_variances=True))


@pytest.mark.parametrize("averages", [False, True])
def test_pooling_over_regions(cpu, averages):
    def operation(side):
        rng = side.rng
        channels, (rows, columns) = pick(rng, 1, 5, 16, 70), rng.integers(1, 5, 2).tolist()
        image = side.random((2, channels * (rows * columns if averages else 1), 9, 11))
        corners = rng.uniform(-6, 30, (12, 4)).round(pick(rng, 0, 3))
        corners[0] *= 1e7
        regions = side.given(np.column_stack([rng.integers(2, size=12), corners]))
        y, scale = side.zeros((12, channels, rows, columns)), pick(rng, 0.5, 0.3125, 1.0, 2.0**100)
        fields = {"scale": scale, "averages": averages, "complaint": str}
        side.run(ops.RegionPool, x=regions, image=image, y=y, **fields)
        return [y]

    for seed in range(20):
        assert_agrees(cpu, operation, seed)


@pytest.mark.parametrize("name", ["cpu", "reference"])
@pytest.mark.parametrize(("position", "value"), [(5, 2), (5, -1), (7, math.nan), (9, -(2**31))])
def test_bad_regions_are_refused(name, position, value):
    side, regions = Side(backend_named(name)), np.zeros((2, 5))
    regions.flat[position] = value
    fields = {"scale": 1.0, "averages": False, "complaint": lambda at, _: f"position {at}"}
    image, y = side.random((2, 3, 4, 4)), side.zeros((2, 3, 2, 2))
    with pytest.raises(OpError, match=f"position {position}"):
        side.run(ops.RegionPool, x=side.given(regions), image=image, y=y, **fields)
