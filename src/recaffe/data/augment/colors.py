"""`distort_param`: random changes of brightness, contrast, saturation, hue and channel order."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from recaffe.data.augment import kernels
from recaffe.data.augment.fields import between, interval, number, one_of
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb

_CHANGES = ("brightness", "contrast", "saturation", "hue", "random_order")
_ORDERS = [list(order) for order in itertools.permutations(range(3))]


class Distortion:
    """Every step rounds to bytes. A grey image has no saturation, hue or order to change."""

    def __init__(self, param: pb.DistortionParameter) -> None:
        self._chances = {name: number(param, f"{name}_prob", 0, 1) for name in _CHANGES}
        self._ranges = {"random_order": (0.0, 1.0)}
        for name in filter(self._chances.get, ("brightness", "hue")):
            delta = number(param, f"{name}_delta", 0)
            self._ranges[name] = -delta, delta
        for name in filter(self._chances.get, ("contrast", "saturation")):
            self._ranges[name] = interval(param, (f"{name}_lower", f"{name}_upper"), 0)

    def check(self, image: np.ndarray) -> None:
        if image.dtype != np.uint8:
            raise Error("distort_param is for images of bytes, but this one holds floats")
        if len(image) not in (1, 3) and any(self._chances[name] for name in _CHANGES[2:]):
            raise Error(
                f"distort_param cannot change the colours of {len(image)} channels. "
                "For encoded images, set force_color."
            )

    def draw(self, rng: np.random.Generator) -> Callable[[np.ndarray], None]:
        """A function that changes contiguous float32 planes in place."""
        coin, *draws = rng.random(1 + 2 * len(_CHANGES)).tolist()
        amounts = {
            name: between(self._ranges[name], amount)
            for name, chance, amount in zip(_CHANGES, draws[::2], draws[1::2], strict=True)
            if chance < self._chances[name]
        }
        contrast_last = ("brightness", "saturation", "hue", "contrast", "random_order")
        order = _CHANGES if coin < 0.5 else contrast_last
        return functools.partial(recolor, [(n, amounts[n]) for n in order if n in amounts])


def recolor(steps: list[tuple[str, float]], planes: np.ndarray) -> None:
    """Make each change, by its amount."""
    assert planes.dtype == np.float32 and planes.flags.c_contiguous
    for name, amount in steps:
        is_factor = name in ("contrast", "saturation")
        change = np.array((amount, 0) if is_factor else (1, amount), np.float32)
        if name in ("brightness", "contrast"):
            kernels.run(kernels.adjust_values, planes, planes.size, change)
        elif len(planes) == 3 and name == "random_order":
            planes[...] = planes[one_of(_ORDERS, amount)]
        elif len(planes) == 3:
            kernels.run(kernels.adjust_hsv, planes, planes[0].size, change)
