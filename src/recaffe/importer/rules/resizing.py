"""The rule for Resize. Along each axis it is a matrix, and the layers that give that are found."""

from collections.abc import Callable

import numpy as np

from recaffe.importer.draft import Draft, checked, zeros
from recaffe.importer.moves import aligned, multiply_along
from recaffe.importer.nodes import Node, Unsupported, axes_from, rule
from recaffe.importer.selection import pad
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.windows import depthwise

_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


@rule("Resize", "Upsample")
def resize(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    changes = _changes(node)
    checked([changes[axis][0] if axis in changes else size for axis, size in enumerate(x.shape)])
    blob, axes = aligned(draft, x, *changes)
    matrices = {
        axes[axis] or 0: _matrix(node, x.shape[axis], size, scale)
        for axis, (size, scale) in changes.items()
    }
    if len(blob.shape) == 4 and matrices and min(matrices) >= 2:
        plane = [matrices[i] if i in matrices else np.eye(blob.shape[i]) for i in (2, 3)]
        if y := _by_fork_layer(draft, blob, plane) or _by_deconvolution(draft, blob, plane):
            return Tensor.of(y, axes)
    for axis, matrix in sorted(matrices.items(), reverse=True):
        blob = multiply_along(draft, blob, axis, matrix, f"axis{axis}")
    return Tensor.of(blob, axes)


def _changes(node: Node) -> dict[int, tuple[int, float]]:
    """The new size and the scale of each axis that changes."""
    shape = node.tensor().shape
    axes = axes_from(node.get("axes", range(len(shape))), len(shape))
    old = np.take(shape, axes)
    scales = node.constant(2 if node.op == "Resize" and node.opset > 10 else 1, "scales", [])
    sizes, policy = node.constant(3, "sizes", []), node.get("keep_aspect_ratio_policy", "stretch")
    if not sizes.size:
        sizes = np.floor(old.astype(np.float32) * scales.astype(np.float32))
    elif policy == "stretch":
        scales = sizes / old
    else:
        scales = np.full(len(axes), {"not_larger": min, "not_smaller": max}[policy](sizes / old))
        sizes = np.floor(scales * old + 0.5)
    changes = zip(axes, sizes.tolist(), scales.tolist(), strict=True)
    if node.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise Unsupported("tf_crop_and_resize has no translation")
    if np.array_equal(sizes, old):  # Runtimes and PyTorch then copy, whatever the scales are.
        return {}
    return {axis: (int(size), scale) for axis, size, scale in changes if scale != 1}


def _positions(node: Node, old: int, new: int, scale: float) -> np.ndarray:
    """Where each output lies in the input. Runtimes use float32, which decides ties."""
    default = "half_pixel" if node.op == "Resize" and node.opset > 10 else "asymmetric"
    mode, index = node.get("coordinate_transformation_mode", default), np.arange(new, dtype="f")
    if mode == "asymmetric":
        return index / scale
    if mode == "tf_half_pixel_for_nn":
        return (index + 0.5) / scale
    if mode in ("align_corners", "pytorch_half_pixel") and new == 1:
        return index
    if mode == "align_corners":
        return index * (old - 1) / (new - 1)
    shift = {"half_pixel": 0, "pytorch_half_pixel": 0, "half_pixel_symmetric": old - new / scale}
    return (index + 0.5) / scale - 0.5 + shift[mode] / 2


def _matrix(node: Node, old: int, new: int, scale: float) -> np.ndarray:
    matrix, positions = zeros(new, old), _positions(node, old, new, scale)
    mode, rows = node.get("mode", "nearest"), np.arange(new)
    if mode == "nearest":
        rounding = node.get("nearest_mode", "round_prefer_floor")
        if node.op == "Upsample" or node.opset <= 10:
            rounding = "floor" if scale > 1 else "ceil"
        matrix[rows, _ROUNDINGS[rounding](positions).astype(int).clip(0, old - 1)] = 1
        return matrix
    stretch = min(scale, 1) if node.get("antialias") else 1
    radius = int(np.ceil({"linear": 1, "bilinear": 1, "cubic": 2}[mode] / stretch))
    taps = np.floor(positions).astype(int)[:, None] + np.arange(1 - radius, radius + 1)
    d = np.abs(taps - positions[:, None]) * stretch
    weights = np.maximum(0, 1 - d)
    if mode == "cubic":
        a = node.get("cubic_coeff_a", -0.75)
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        weights = np.where(d <= 1, near, np.where(d < 2, far, 0))
    if node.get("exclude_outside"):
        weights = weights * ((taps >= 0) & (taps < old))
    weights = weights / weights.sum(1, keepdims=True)
    np.add.at(matrix, (rows[:, None], taps.clip(0, old - 1)), weights)
    return matrix


def _is_close(a: np.ndarray, b: np.ndarray) -> bool:
    """Within the rounding error of positions in float32."""
    return a.shape == b.shape and bool(np.abs(a - b).max() <= 1e-6 + 2e-7 * a.shape[1])


def _by_fork_layer(draft: Draft, x: Blob, plane: list[np.ndarray]) -> Blob | None:
    shape = (*x.shape[:2], *map(len, plane))
    h, w = scales = [len(matrix) // matrix.shape[1] for matrix in plane]
    repeats = (np.eye(old).repeat(s, 0) for old, s in zip(x.shape[2:], scales, strict=True))
    if "Upsample" in draft.allowed and all(map(_is_close, plane, repeats)):
        sizes = {"scale": h} if h == w else {"scale_h": h, "scale_w": w}
        return draft.add("Upsample", [x], shape, **sizes)  # type: ignore[arg-type]
    corners = (
        np.maximum(0, 1 - np.abs(np.linspace(0, old - 1, new)[:, None] - np.arange(old)))
        for new, old in (matrix.shape for matrix in plane)
    )
    if "Interp" in draft.allowed and all(map(_is_close, plane, corners)):
        return draft.add("Interp", [x], shape, height=shape[2], width=shape[3])
    return None


def _by_deconvolution(draft: Draft, x: Blob, plane: list[np.ndarray]) -> Blob | None:
    """For a whole scale. Where edge pixels weigh more, the image is padded with them first."""
    (kernel_h, edge_h), (kernel_w, edge_w) = map(_as_kernel, plane)
    if kernel_h is None or kernel_w is None:
        return None
    kernel, edges = np.outer(kernel_h, kernel_w), (0, 0, edge_h, edge_w)
    stride = [len(matrix) // matrix.shape[1] for matrix in plane]
    pads = [(k - s) // 2 + e * s for k, s, e in zip(kernel.shape, stride, edges[2:], strict=True)]
    padded = pad(draft, x, edges, edges, "edge")
    return depthwise(draft, padded, kernel, "spread", stride=stride, pad=pads, transposed=True)


def _as_kernel(matrix: np.ndarray) -> tuple[np.ndarray | None, int]:
    """The kernel that gives the matrix, centred on a pixel's outputs, and the padding it needs."""
    new, old = matrix.shape
    stride, middle = new // old, old // 2
    if new != stride * old:
        return None, 0
    reached = np.flatnonzero(matrix[:, middle]) - middle * stride
    margin = int(max(-reached.min(initial=0), reached.max(initial=0) - stride + 1))
    kernel = np.zeros(stride + 2 * margin)
    kernel[reached + margin] = matrix[reached + middle * stride, middle]
    edge = -(-margin // stride)
    rebuilt = np.zeros((new + 2 * edge * stride + 2 * margin, old))
    for index in range(old + 2 * edge):
        rebuilt[index * stride :][: len(kernel), min(max(index - edge, 0), old - 1)] += kernel
    is_exact = _is_close(matrix, rebuilt[edge * stride + margin :][:new])
    return kernel if is_exact else None, edge
