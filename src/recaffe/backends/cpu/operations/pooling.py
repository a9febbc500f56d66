"""Pooling."""

from collections.abc import Callable

from recaffe.backends.arguments import Window
from recaffe.backends.cpu.operations.addresses import Operations, source, target
from recaffe.backends.cpu.programs import stencil
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.tensor import Tensor


class PoolingOperations(Operations):
    def max_pool(self, x: Tensor, y: Tensor, window: Window, winners: Tensor | None) -> None:
        address = target(winners, self.image_layout(y.shape))
        geometry = Geometry(x.shape, y.shape, window, 1)
        self._pool(x, y, (address,), stencil.max_pool, geometry, winners is not None)

    def max_pool_backward(self, winners: Tensor, dy: Tensor, dx: Tensor, window: Window) -> None:
        address = source(winners, self.image_layout(dy.shape))
        geometry = Geometry(dx.shape, dy.shape, window, 1)
        self._pool(dy, dx, (address,), stencil.max_pool_backward, geometry)

    def average_pool(self, x: Tensor, y: Tensor, window: Window) -> None:
        self._pool(x, y, (), stencil.average_pool, Geometry(x.shape, y.shape, window, 1), False)

    def average_pool_backward(self, dy: Tensor, dx: Tensor, window: Window) -> None:
        self._pool(dy, dx, (), stencil.average_pool, Geometry(dx.shape, dy.shape, window, 1), True)

    def _pool(
        self, x: Tensor, y: Tensor, more: tuple, build: Callable[..., None], *key: object
    ) -> None:
        addresses = source(x, self.image_layout(x.shape)), target(y, self.image_layout(y.shape))
        if y.count:
            self.machine.run(self.machine.program(y, build, *key), *addresses, *more)
