"""The window of a convolution or pooling node."""

from typing import NamedTuple

from recaffe.importer.draft import Draft
from recaffe.importer.moves import as_blob
from recaffe.importer.nodes import Node
from recaffe.importer.tensors import Blob, Tensor
from recaffe.schedule.values import Shape


class Side(NamedTuple):
    """A window along one axis, and the padding before and after that axis."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def count(self, size: int) -> int:
        """The windows that fit."""
        return (size + self.before + self.after - self.reach) // self.stride + 1


def sides_of(node: Node, sizes: Shape, kernel: Shape) -> list[Side]:
    rank, mode = len(sizes), node.get("auto_pad", "NOTSET")
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""):
        raise ValueError(f"auto_pad is {mode!r}")
    pads = [0] * 2 * rank if mode == "VALID" else node.get("pads", [0] * 2 * rank)
    steps = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    if min(pads) < 0 or min(kernel) < 1:
        raise ValueError(f"its pads are {pads} and its kernel is {kernel}")
    sides = [Side(*each) for each in zip(kernel, *steps, pads[:rank], pads[rank:], strict=True)]
    if not mode.startswith("SAME"):
        return sides
    return [
        with_total_padding(side, max(0, side.reach - (size - 1) % side.stride - 1), mode)
        for side, size in zip(sides, sizes, strict=True)
    ]


def with_total_padding(side: Side, total: int, mode: str) -> Side:
    before = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return side._replace(before=before, after=total - before)


def image(draft: Draft, x: Tensor) -> Blob:
    """x with at least two spatial axes, as Caffe's layers want."""
    return as_blob(draft, x.reshaped((*x.shape[:2], 1, x.shape[2])) if x.rank == 3 else x)


def without_border(draft: Draft, x: Blob, sides: list[Side], lowest: float, highest: float) -> Blob:
    """The image inside a constant border with a value in that range. `sides` take the border on."""
    if x not in draft.borders:
        return x
    inner, before, after, value = draft.borders[x]
    if not lowest <= value <= highest or any(before[:2] + after[:2]):
        return x
    for axis, side in enumerate(sides):
        sides[axis] = side._replace(
            before=side.before + before[axis + 2], after=side.after + after[axis + 2]
        )
    return inner
