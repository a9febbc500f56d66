"""Convolution, InnerProduct and `matmul`."""

import numpy as np

from recaffe.backends import allocation
from recaffe.backends.arguments import Finish, Window
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.layouts import Filters, filters
from recaffe.backends.cpu.operations.addresses import (
    Operations,
    check_counts,
    check_parameter,
    ending_of,
    source,
    target,
    total,
)
from recaffe.backends.cpu.programs import convolution, stencil, winograd, winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.matrices import matrix_product
from recaffe.backends.tensor import Tensor

#: An image with at most this many channels is read in Caffe's order, if that is how it comes.
_PLANAR_CHANNELS = 4
_NO_FINISH = Finish()


class ProductOperations(Operations):
    def convolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        geometry, layout = self._geometry(x, weights, y, window)
        if not y.count:
            y.clear()
            return
        machine, planar = self.machine, self._is_planar(x, geometry)
        x_address = source(x, None if planar else self.image_layout(x.shape))
        w_address = source(weights, layout)
        extras = self.finish_operands(finish, self.image_layout(y.shape), y.shape[1])
        y_address, stride = self.image_target(y, finish)
        ending, steady = ending_of(finish.rectifier), not weights.in_training
        if _is_depthwise(geometry):
            program = machine.program(y, stencil.depthwise, geometry, False, stride, ending)
        elif not planar and (scheme := winograd_cost.choose(machine.target, geometry, steady)):
            if steady:
                w_address = self._transformed(weights, w_address, geometry, scheme)
            program = machine.program(y, winograd.forward, geometry, scheme, steady, stride, ending)
        else:
            program = machine.program(y, convolution.forward, geometry, planar, stride, ending)
        machine.run(program, x_address, w_address, y_address, *extras)

    def deconvolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        geometry, layout = self._geometry(y, weights, x, window)
        if not y.count:
            y.clear()
            return
        sources = source(x, self.image_layout(x.shape)), source(weights, layout)
        extras = self.finish_operands(finish, self.image_layout(y.shape), y.shape[1])
        y_address, stride = self.image_target(y, finish)
        ending = ending_of(finish.rectifier)
        if _is_depthwise(geometry):
            program = self.machine.program(y, stencil.depthwise, geometry, True, stride, ending)
        else:
            program = self.machine.program(y, convolution.transposed, geometry, stride, ending)
        self.machine.run(program, *sources, y_address, *extras)

    def convolve_backward(
        self,
        x: Tensor,
        weights: Tensor,
        dy: Tensor,
        window: Window,
        dx: Tensor | None,
        dweights: Tensor | None,
        dbias: Tensor | None,
    ) -> None:
        if dbias is not None:
            self.sum_channels(dy, None, dbias)
        if dweights is not None and dy.count:
            geometry, layout = self._geometry(x, weights, dy, window)
            machine, planar = self.machine, self._is_planar(x, geometry)
            x_address = source(x, None if planar else self.image_layout(x.shape))
            dy_address = source(dy, self.image_layout(dy.shape))
            address, adds = total(dweights, layout)
            if _is_depthwise(geometry):
                program = machine.program(dy, stencil.depthwise_filter_gradient, geometry, adds)
            else:
                program = machine.program(dy, convolution.filter_gradient, geometry, planar, adds)
            machine.run(program, x_address, dy_address, address)
        if dx is not None:
            self.deconvolve(dy, weights, dx, window, _NO_FINISH)

    def inner_product(
        self, x: Tensor, weights: Tensor, y: Tensor, transposed: bool, finish: Finish
    ) -> None:
        (rows, inputs), outputs = x.shape, y.shape[1]
        check_counts(inputs * outputs, weights)
        if not rows:
            y.clear()
            return
        addresses = source(x), source(weights), target(y)
        self._multiply(y, addresses, rows, outputs, inputs, False, not transposed, False)
        if finish != _NO_FINISH:
            self.apply(y, y, finish)

    def inner_product_backward(
        self,
        x: Tensor,
        weights: Tensor,
        dy: Tensor,
        transposed: bool,
        dx: Tensor | None,
        dweights: Tensor | None,
        dbias: Tensor | None,
    ) -> None:
        (rows, inputs), outputs = x.shape, dy.shape[1]
        check_counts(inputs * outputs, weights)
        if not rows:
            return
        if dbias is not None:
            self.sum_channels(dy, None, dbias)
        if dweights is not None:
            a, b = (x, dy) if transposed else (dy, x)
            address, adds = total(dweights)
            addresses = source(a), source(b), address
            self._multiply(dweights, addresses, a.shape[1], b.shape[1], rows, True, False, adds)
        if dx is not None:
            addresses = source(dy), source(weights), target(dx)
            self._multiply(dx, addresses, rows, inputs, outputs, False, transposed, False)

    def matmul(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        (m, k), (depth, n) = a.shape, b.shape
        if k != depth or not m * n * k:
            return a @ b
        flips = [matrix.flags.f_contiguous and not matrix.flags.c_contiguous for matrix in (a, b)]
        a, b = (
            np.ascontiguousarray(matrix.T if flipped else matrix, np.float32)
            for matrix, flipped in zip((a, b), flips, strict=True)
        )
        c = np.empty((m, n), np.float32)
        addresses = a.ctypes.data, b.ctypes.data, c.ctypes.data
        self._multiply(None, addresses, m, n, k, *flips, False)
        return c

    def _multiply(self, owner: Tensor | None, addresses: tuple[int, ...], *key: int) -> None:
        self.machine.run(self.machine.program(owner, matrix_product, *key), *addresses)

    def _geometry(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window
    ) -> tuple[Geometry, Filters]:
        shape = weights.shape
        check_parameter(
            shape[0:1] == y.shape[1:2] and shape[2:] == window.kernel and shape[1] > 0, weights
        )
        groups, rest = divmod(x.shape[1], shape[1])
        check_parameter(groups > 0 and not rest and not shape[0] % groups, weights)
        geometry = Geometry(x.shape, y.shape, window, groups)
        if _is_depthwise(geometry):
            return geometry, filters(shape, 1, groups)
        return geometry, filters(shape, groups, self.machine.target.panel)

    def _is_planar(self, x: Tensor, geometry: Geometry) -> bool:
        few = x.shape[1] <= _PLANAR_CHANNELS and not _is_depthwise(geometry)
        return few and self.current_layout(x) is None

    def _transformed(
        self, weights: Tensor, address: int, geometry: Geometry, scheme: Scheme
    ) -> int:
        """The address of the weights as Winograd's scheme needs them, made anew if they changed."""
        storage = weights.storage
        with storage.lock:
            key, current = (scheme, storage.layout), weights.version
            version, array = storage.derived.get(key, (None, None))
            if array is None:
                floats = winograd.filter_floats(self.machine.target, geometry, scheme)
                array = allocation.allocate(floats)
            if version != current:
                program = self.machine.program(weights, winograd.prepare_filters, geometry, scheme)
                self.machine.run(program, address, array.ctypes.data)
                storage.derived[key] = current, array
        return array.ctypes.data


def _is_depthwise(geometry: Geometry) -> bool:
    return 1 < geometry.groups == geometry.x[1] == geometry.y[1] and len(geometry.x) > 2
