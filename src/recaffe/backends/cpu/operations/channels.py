"""Finishes, sums by channel, and normalisation."""

import math

import numpy as np

from recaffe.backends.arguments import BatchStatistics, Finish, Rectifier, Response
from recaffe.backends.cpu.operations.addresses import (
    Operations,
    check_counts,
    ending_of,
    modified,
    source,
    target,
    total,
)
from recaffe.backends.cpu.programs import channels as programs
from recaffe.backends.tensor import Tensor


def _has_slopes(rectifier: Rectifier | None) -> bool:
    return rectifier is not None and isinstance(rectifier.slope, Tensor)


class ChannelOperations(Operations):
    def apply(self, x: Tensor, y: Tensor, finish: Finish) -> None:
        if not x.count:
            y.clear()
            return
        if finish.scale is not None or finish.shift is not None or _has_slopes(finish.rectifier):
            layout, channels = self.image_layout(x.shape), x.shape[1]
        else:
            layout, channels = self.current_layout(x, finish.residual), programs.ANY_CHANNELS
        x_address, extras = source(x, layout), self.finish_operands(finish, layout, channels)
        ending = ending_of(finish.rectifier)
        program = self.machine.program(y, programs.apply, x.count, channels, ending)
        self.machine.run(program, x_address, target(y, layout), *extras)

    def rectify_backward(
        self, x: Tensor, dy: Tensor, dx: Tensor, rectifier: Rectifier, dslope: Tensor | None
    ) -> None:
        if not x.count:
            return
        if _has_slopes(rectifier):
            layout, channels = self.image_layout(x.shape), x.shape[1]
        else:
            layout, channels = self.current_layout(x, dy), programs.ANY_CHANNELS
        if dslope is not None:
            sums = dslope if dslope.count == channels else Tensor(self, (channels,))
            self._sum(dy, x, sums, "negative")
            if sums is not dslope:
                dslope.accumulate(sums.read_host().sum())
        ending = ending_of(rectifier)
        if ending.ceiling < math.inf:
            below = np.nextafter(np.float32(ending.ceiling), np.float32(0))
            ending = ending._replace(ceiling=float(below))
        addresses = source(x, layout), source(dy, layout), target(dx, layout)
        program = self.machine.program(dx, programs.rectify_backward, x.count, channels, ending)
        self.machine.run(program, *addresses, self.slopes(rectifier, channels))

    def sum_channels(self, x: Tensor, factor: Tensor | None, sums: Tensor) -> None:
        if x.count:
            self._sum(x, factor, sums, "plain" if factor is None else "product")

    def batch_norm(self, x: Tensor, y: Tensor, statistics: BatchStatistics) -> None:
        if not x.count:
            super().batch_norm(x, y, statistics)
            return
        check_counts(x.shape[1], statistics.scale, statistics.shift)
        layout, ending = self.image_layout(x.shape), ending_of(statistics.rectifier)
        self.machine.run(
            self.machine.program(
                y, programs.batch_norm, x.count, x.shape[1], statistics.eps, ending
            ),
            source(x, layout),
            target(y, layout),
            target(statistics.mean),
            target(statistics.variance),
            source(statistics.scale),
            source(statistics.shift),
        )

    def batch_norm_backward(
        self,
        x: Tensor,
        dy: Tensor,
        dx: Tensor,
        statistics: BatchStatistics,
        dscale: Tensor | None,
        dshift: Tensor | None,
    ) -> None:
        if not x.count:
            return
        check_counts(x.shape[1], statistics.scale, statistics.shift)
        layout = self.image_layout(x.shape)
        key = x.count, x.shape[1], statistics.eps, ending_of(statistics.rectifier)
        self.machine.run(
            self.machine.program(dx, programs.batch_norm_backward, *key),
            source(x, layout),
            source(dy, layout),
            target(dx, layout),
            modified(dscale),
            modified(dshift),
            *map(
                source, (statistics.mean, statistics.variance, statistics.scale, statistics.shift)
            ),
        )

    def lrn(self, x: Tensor, y: Tensor, response: Response) -> None:
        self._lrn((x,), y, response, backward=False)

    def lrn_backward(self, x: Tensor, dy: Tensor, dx: Tensor, response: Response) -> None:
        self._lrn((x, dy), dx, response, backward=True)

    def softmax(self, x: Tensor, y: Tensor, axis: int) -> None:
        last = math.prod(x.shape[axis + 1 :]) == 1
        if not x.count or not (last or axis == 1):
            super().softmax(x, y, axis)
            return
        layout = None if last else self.image_layout(x.shape)
        program = self.machine.program(y, programs.softmax, x.count, x.shape[axis])
        self.machine.run(program, source(x, layout), target(y, layout))

    def _sum(self, x: Tensor, factor: Tensor | None, sums: Tensor, term: str) -> None:
        layout = self.image_layout(x.shape)
        check_counts(x.shape[1], sums)
        sources = source(x, layout), source(factor, layout)
        address, adds = total(sums)
        program = self.machine.program(sums, programs.sum_channels, x.count, x.shape[1], term, adds)
        self.machine.run(program, *sources, address)

    def _lrn(self, xs: tuple[Tensor, ...], y: Tensor, response: Response, backward: bool) -> None:
        layout = self.image_layout(y.shape)
        addresses = [*(source(x, layout) for x in xs), target(y, layout)]
        if y.count:
            program = self.machine.program(y, programs.lrn, y.count, y.shape[1], response, backward)
            self.machine.run(program, *addresses)
