"""Convolution and matrix products."""

import torch

from recaffe.backends.arguments import Finish, Window
from recaffe.backends.tensor import Array, Tensor
from recaffe.backends.torch.channels import ChannelOperations
from recaffe.backends.torch.host import on_host, reference


class ProductOperations(ChannelOperations):
    def matmul(self, a: Array, b: Array) -> Array:
        return a @ b

    def convolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        if self._is_regular(x, weights, y, window):
            self._convolve(x, weights, y, window, finish, x.shape[1], None)
        else:
            on_host(reference.convolve, x, weights, y, window, finish)

    def deconvolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        if self._is_regular(y, weights, x, window):
            self._convolve(x, weights, y, window, finish, y.shape[1], _unreached(y, x, window))
        else:
            on_host(reference.deconvolve, x, weights, y, window, finish)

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
        if not self._is_regular(x, weights, dy, window):
            on_host(reference.convolve_backward, x, weights, dy, window, dx, dweights, dbias)
            return
        gradients = torch.ops.aten.convolution_backward(
            self.read_image(dy),
            self.read_image(x),
            self.read_image(weights),
            dy.shape[1:2],
            window.stride,
            window.pad,
            window.dilation,
            False,
            [0] * len(window.kernel),
            x.shape[1] // weights.shape[1],
            [dx is not None, dweights is not None, dbias is not None],
        )
        if dx is not None:
            self.store(dx, gradients[0])
        self.add_to(dweights, gradients[1])
        self.add_to(dbias, gradients[2])

    def inner_product(
        self, x: Tensor, weights: Tensor, y: Tensor, transposed: bool, finish: Finish
    ) -> None:
        matrix = self.read(weights) if transposed else self.read(weights).T
        self.store(y, self.finished(self.read(x) @ matrix, finish))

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
        gradient = self.read(dy)
        if dweights is not None:
            values = self.read(x)
            self.add_to(dweights, values.T @ gradient if transposed else gradient.T @ values)
        if dbias is not None:
            self.add_to(dbias, gradient.sum(0))
        if dx is not None:
            self.store(dx, gradient @ (self.read(weights).T if transposed else self.read(weights)))

    def _convolve(
        self,
        x: Tensor,
        weights: Tensor,
        y: Tensor,
        window: Window,
        finish: Finish,
        channels: int,
        transposed_margin: list[int] | None,
    ) -> None:
        bias = None
        if finish.scale is None:
            bias, finish = self.read_vector(finish.shift), finish._replace(shift=None)
        result = torch.convolution(
            self.read_image(x),
            self.read_image(weights),
            bias,
            window.stride,
            window.pad,
            window.dilation,
            transposed_margin is not None,
            transposed_margin or [0] * len(window.kernel),
            channels // weights.shape[1],
        )
        self.store(y, self.finished(result, finish))

    def _is_regular(self, image: Tensor, weights: Tensor, result: Tensor, window: Window) -> bool:
        """Whether ATen has this convolution, and finds the same number of positions for it."""
        return (
            1 <= len(window.kernel) <= (3 if self.hardware.has_volumes else 2)
            and min(image.count, weights.count, result.count) > 0
            and all(
                0 <= margin < stride
                for margin, stride in zip(
                    _unreached(image, result, window), window.stride, strict=True
                )
            )
        )


def _unreached(image: Tensor, result: Tensor, window: Window) -> list[int]:
    """How much of the padded image lies behind the last window, on each axis."""
    return [
        size + 2 * pad - (count - 1) * stride - (kernel - 1) * dilation - 1
        for size, count, kernel, stride, pad, dilation in zip(
            image.shape[2:], result.shape[2:], *window, strict=True
        )
    ]
