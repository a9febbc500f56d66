"""The heavy operations that layers and solvers ask of a backend.

Tensors arrive with consistent shapes, in Caffe's axis order: batch, channels, then any number of
spatial axes. `dy` is the gradient of the output y, and so on. Outputs are overwritten, except
gradients of parameters, which are added to. An optional gradient that is `None` is not wanted.
The output of an elementwise operation may be one of its inputs. Tensors may be empty.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from recaffe.backends.arguments import (
    BatchStatistics,
    Finish,
    Learnable,
    Rectifier,
    Response,
    Update,
    Window,
)
from recaffe.backends.tensor import Array, Tensor


class Backend(Protocol):
    name: str
    #: The array API namespace of the arrays that `read` returns.
    xp: Any
    #: The `device` argument for that namespace's functions that create arrays.
    device: Any
    #: The NumPy type of host copies.
    dtype: Any

    # Arrays

    def read(self, tensor: Tensor) -> Array:
        """See `Tensor.read`."""

    def write(self, tensor: Tensor) -> Array:
        """See `Tensor.write`."""

    def assign(self, tensor: Tensor, array: Array) -> None:
        """Copy in an array that broadcasts to the tensor's shape. It may overlap the tensor."""

    def from_host(self, array: np.ndarray) -> Array:
        """A NumPy array as one of `xp`. Floats take the backend's precision; other types stay."""

    def to_host(self, array: Array) -> np.ndarray:
        """An array of `xp` as NumPy's. This waits for the device."""

    def synchronize(self) -> None:
        """Wait until all the work asked for so far is done."""

    def require(self, condition: Array, message: Any) -> None:
        """Raise `Error(message())` unless `condition` is true everywhere.

        A device may put off the check rather than wait, so the caller must go on safely (clip its
        indices, say), and `message` must use only arrays that later passes do not overwrite.
        """

    def matmul(self, a: Array, b: Array) -> Array:
        """The product of two matrices, either of which may be a transposed view."""

    def add_rows(self, rows: Array, indices: Array, total: Tensor) -> None:
        """total[indices[i]] += rows[i] along axis 0, repeats included. The indices are checked."""

    # Convolution and products

    def convolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        """Correlate x with weights of shape (outputs, channels / groups, *kernel)."""

    def deconvolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        """The transpose of `convolve` from y to x. Weights: (channels, outputs / groups, ...)."""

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
        """The gradients of `convolve` with a bias."""

    def inner_product(
        self, x: Tensor, weights: Tensor, y: Tensor, transposed: bool, finish: Finish
    ) -> None:
        """y = x Wᵀ for matrices x and y, or x W if the weights are `transposed`."""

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
        """The gradients of `inner_product` with a bias."""

    # Pooling, over two or three spatial axes

    def max_pool(self, x: Tensor, y: Tensor, window: Window, winners: Tensor | None) -> None:
        """The largest value in each window, and in `winners` its flat index within the plane.

        The first of equals wins, and NaN never does. An empty window gives -FLT_MAX and -1.
        """

    def max_pool_backward(self, winners: Tensor, dy: Tensor, dx: Tensor, window: Window) -> None:
        """Send each gradient to its winner."""

    def average_pool(self, x: Tensor, y: Tensor, window: Window) -> None:
        """Each window's sum over the size of its overlap with the padded image (0 if empty)."""

    def average_pool_backward(self, dy: Tensor, dx: Tensor, window: Window) -> None:
        """The gradient of `average_pool`."""

    # Channel by channel

    def apply(self, x: Tensor, y: Tensor, finish: Finish) -> None:
        """y = finish(x). Without per-channel terms, x may have any number of axes."""

    def rectify_backward(
        self, x: Tensor, dy: Tensor, dx: Tensor, rectifier: Rectifier, dslope: Tensor | None
    ) -> None:
        """dx = dy * slope where x <= 0, dy below the ceiling, and 0 from there on."""

    def sum_channels(self, x: Tensor, factor: Tensor | None, sums: Tensor) -> None:
        """Add to `sums` each channel's sum of x, or of x * factor."""

    def batch_norm(self, x: Tensor, y: Tensor, statistics: BatchStatistics) -> None:
        """See `BatchStatistics`. y is not x."""

    def batch_norm_backward(
        self,
        x: Tensor,
        dy: Tensor,
        dx: Tensor,
        statistics: BatchStatistics,
        dscale: Tensor | None,
        dshift: Tensor | None,
    ) -> None:
        """The gradients of `batch_norm`. dx may be dy."""

    def lrn(self, x: Tensor, y: Tensor, response: Response) -> None:
        """See `Response`. y is not x."""

    def lrn_backward(self, x: Tensor, dy: Tensor, dx: Tensor, response: Response) -> None:
        """The gradient of `lrn`. dx is not dy."""

    def softmax(self, x: Tensor, y: Tensor, axis: int) -> None:
        """y = exp(x) / sum(exp(x)) along a non-negative axis."""

    def softmax_backward(self, y: Tensor, dy: Tensor, dx: Tensor, axis: int) -> None:
        """dx = y * (dy - sum(y * dy))."""

    # Element by element

    def copy(self, x: Tensor, y: Tensor) -> None:
        """Copy between tensors of the same count, in the order of their elements."""

    def weighted_sum(self, xs: Sequence[Tensor], factors: Sequence[float], y: Tensor) -> None:
        """y = sum of factor * x, over at least one x."""

    def dropout(self, x: Tensor, y: Tensor, ratio: float, seed: int) -> None:
        """y = x / (1 - ratio) for the elements that a 32-bit `seed` keeps, and 0 for the rest.

        The same seed gives the same choice, which is how the backward pass finds it again.
        """

    def concatenate(self, parts: Sequence[Tensor], whole: Tensor, axis: int) -> None:
        """Join the parts along a non-negative axis."""

    def extract(self, whole: Tensor, part: Tensor, axis: int, start: int) -> None:
        """Copy out the part that begins at `start` along a non-negative axis."""

    # Solvers

    def dot(self, a: Tensor, b: Tensor) -> Array:
        """The sum of a * b, as a number or an array without axes. `float` of it may wait."""

    def update(self, learnables: Sequence[Learnable], update: Update) -> None:
        """See `Update`."""

    # Detection

    def suppress(
        self, boxes: np.ndarray, threshold: float, eta: float, extent: float, limit: int
    ) -> np.ndarray:
        """Greedy non-maximum suppression of host boxes (x1, y1, x2, y2), best first.

        Returns the indices of at most `limit` boxes, none of which overlaps an earlier one by
        more than `threshold` (intersection over union). A side is `x2 - x1 + extent` long. After
        each box that is kept, a threshold above 0.5 is multiplied by `eta`.
        """
