"""Ratios of figures, and the targets that the project has for them."""

import statistics
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

#: One net's measurements. "openvino: one thread" is another setting of the contestant "openvino".
Figures = dict[str, float]
Names = str | Collection[str]
ENGINES = {
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "opencv": "OpenCV 4",
    "ncnn": "ncnn",
    "mnn": "MNN",
}
MODELLED_WORKERS = (16, 64)
#: Before the name of one of our figures, it names the same figure of another checkout.
BASELINE = "baseline "


def best(figures: Figures, names: Names) -> float | None:
    """The least figure of these contestants, at any of their settings."""
    names = [names] if isinstance(names, str) else names
    return min((figures[name] for name in figures if name.split(":")[0] in names), default=None)


def ratio(figures: Figures, above: Names, below: Names) -> float | None:
    numerator, denominator = best(figures, above), best(figures, below)
    return numerator / denominator if numerator and denominator else None


@dataclass(frozen=True)
class Target:
    """Bounds for a ratio's geometric mean, and for its value on each net."""

    mean: float | None = None
    each: float | None = None
    less_is_better: bool = False

    def worst(self, values: dict[str, float]) -> str:
        return (max if self.less_is_better else min)(values, key=values.__getitem__)

    def met(self, values: dict[str, float]) -> bool:
        found = statistics.geometric_mean(values.values()), values[self.worst(values)]
        return all(
            bound is None or (value <= bound if self.less_is_better else value >= bound)
            for value, bound in zip(found, (self.mean, self.each), strict=True)
        )

    def __str__(self) -> str:
        sign = "<=" if self.less_is_better else ">="
        bounds = (("", self.mean), ("each ", self.each))
        return ", ".join(f"{word}{sign} {bound:g}" for word, bound in bounds if bound)


@dataclass(frozen=True)
class Column:
    heading: str
    value: Callable[[Figures], float | None]
    #: Ratios have one, which may be empty. They also get a geometric mean and a worst net.
    target: Target | None = None

    def values(self, rows: dict[str, Figures]) -> dict[str, float]:
        """By net, for those that have one."""
        return {net: value for net, figures in rows.items() if (value := self.value(figures))}


class Headline(NamedTuple):
    """A section's main ratio: our speed over that of the fastest of some peers."""

    work: str
    ours: str
    #: Their titles, by name.
    peers: dict[str, str]
    target: Target

    @property
    def column(self) -> Column:
        whom = "the fastest" if len(self.peers) > 1 else next(iter(self.peers.values()))
        return Column(f"vs {whom}", lambda row: ratio(row, self.peers, self.ours), self.target)


HEADLINES = {
    "deploy": Headline("One image, published nets", "recaffe", ENGINES, Target(1.5, 1.0)),
    "infer": Headline("One image, classifiers", "lean", ENGINES, Target(1.8, 1.2)),
    "train": Headline("Solver step", "recaffe", {"pytorch": "PyTorch"}, Target(2.6, 1.7)),
    "batches": Headline("Batches of 32", "lean", ENGINES, Target(1.4, 1.0)),
    "sizes": Headline("A new size each time", "recaffe", {"opencv": "OpenCV 4"}, Target(1.2, 0.9)),
    "int8": Headline("One image, int8", "recaffe", ENGINES, Target(1.15, 0.9)),
    "bfloat16": Headline("One image, bfloat16", "recaffe", ENGINES, Target(1.15, 0.9)),
    "train-bfloat16": Headline(
        "Solver step, bfloat16", "recaffe", {"pytorch": "PyTorch"}, Target(None, 1.5)
    ),
}
