"""Formulas along runs of rows, where a vector holds the channels of several pixels."""

import pytest
from support.kernels import assert_agrees

from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import ITEM_AND_CHANNEL, RESULT, Broadcast, Formula, tanh


@pytest.mark.parametrize("channels", [1, 3, 8, 12, 20, 64, 127, 128, 129])
def test_operands_for_each_channel_stay_in_step(cpu, channels):
    def operation(side):
        shape = (3, channels, *side.rng.integers(1, 24, 2).tolist())
        x, mapped, gated, convolved = (side.random(shape) for _ in range(4))
        shift, gates = side.random(shape[1:2]), side.random(shape[:2])
        side.map(tanh(side.value(x) + side.repeated(shift)), mapped)
        gate = Broadcast(side.value(gates), ITEM_AND_CHANNEL)
        side.map(side.value(x) * gate + side.repeated(shift), gated)
        image, weights = side.random((3, 5, *shape[2:])), side.random((channels, 5, 1, 1))
        convolve, _ = side.convolution(image, weights, Window((1, 1), (1, 1), (0, 0), (1, 1)))
        epilogue = Formula.of(abs(tanh(RESULT + side.repeated(shift))) + side.value(x))
        convolve(x=image, y=convolved, epilogue=epilogue)
        return mapped, gated, convolved

    for seed in range(3):
        assert_agrees(cpu, operation, seed)
