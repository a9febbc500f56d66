"""Seeded random choices, and the prototxt to write them in."""

from dataclasses import replace
from random import Random

import numpy as np

from support.layers import Case, labels, layer_case, layer_text


class Draw(Random):
    """The random choices of one case."""

    def chance(self, probability: float = 0.5) -> bool:
        return self.random() < probability

    def shape(self, least: int = 1, most: int = 4, sizes=(1, 2, 3, 5)) -> tuple[int, ...]:
        return tuple(self.choice(sizes) for _ in range(self.randint(least, most)))

    def image(self, least: int = 3, most: int = 8) -> tuple[int, ...]:
        sides = [self.randint(least, most) for _ in "hw"]
        return self.randint(1, 2), self.choice((1, 2, 3, 9)), *sides

    def number(self, low: float = -2, high: float = 2) -> float:
        return round(self.uniform(low, high), 2)

    def axis(self, shape: tuple) -> int:
        return self.randrange(-len(shape), len(shape))

    def maybe(self, value):
        return value if self.chance() else None

    def labels(self, shape: tuple, classes: int) -> np.ndarray:
        return labels(shape, classes, self.getrandbits(30))

    def between(self, shape: tuple, low: float, high: float) -> np.ndarray:
        rng = np.random.default_rng(self.getrandbits(30))
        return rng.uniform(low, high, shape).astype(np.float32)

    def case(self, type: str, fields: str, bottoms: list, tops: int = 1, **options) -> Case:
        return layer_case(type, fields, bottoms, tops, seed=self.getrandbits(30), **options)

    def unforced(self, type: str, fields: str, bottoms: list, tops: int = 1) -> Case:
        """For layers in which `force_backward` aborts Caffe 1.0: shapes become learned blobs."""
        case = self.case(type, fields + " loss_weight: 1" * tops, bottoms, tops)
        learned = [name for name, values in case.inputs.items() if values.dtype.kind == "f"]
        sources = [
            layer_text(name, "Parameter", [], [name], parameter_fields(case.inputs.pop(name).shape))
            for name in learned
        ]
        return replace(case, layers="\n".join([*sources, case.layers]), force_backward=False)


def parameter_fields(shape: tuple) -> str:
    return f"parameter_param {{ {message('shape', dim=[*shape])} }}"


def message(name: str, **fields) -> str:
    """A message in prototxt. A list repeats a field, and `None` leaves it out."""
    parts = []
    for field, given in fields.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None:
                parts.append(f"{field}: {str(value).lower() if isinstance(value, bool) else value}")
    return f"{name} {{ {' '.join(parts)} }}"


def resized(shape: tuple, axis: int, size: int) -> tuple:
    axis %= len(shape)
    return (*shape[:axis], size, *shape[axis + 1 :])
