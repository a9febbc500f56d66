"""Results as Markdown tables: the figures, the ratios, and the target for each ratio."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.nets import title

Figures = dict[str, float]
PYTORCH = ("pytorch", "pytorch channels-last")
ENGINES = ("onnxruntime", "openvino", "opencv")
#: Before the name of one of our figures, it names the same figure of another checkout.
BASELINE = "baseline "
#: What each section's table counts in, where that is not milliseconds.
_UNITS = {"memory": 2**20, "warm-start": 1, "cold-start": 1}


@dataclass(frozen=True)
class Column:
    heading: str
    value: Callable[[Figures], float | None]
    #: Ratios have one, which may be empty. They also get a geometric mean.
    target: str | None = None


def best(figures: Figures, names: tuple[str, ...]) -> float | None:
    return min((figures[name] for name in names if name in figures), default=None)


def ratio(figures: Figures, above: tuple[str, ...], below: tuple[str, ...]) -> float | None:
    """The least of the figures named `above`, over the least of those `below`."""
    numerator, denominator = best(figures, above), best(figures, below)
    return numerator / denominator if numerator and denominator else None


def _amount(heading: str, *names: str, unit: float = 1e-3) -> Column:
    return Column(heading, lambda figures: (least := best(figures, names)) and least / unit)


def _ratio(heading: str, above: Any, below: Any, target: str = "") -> Column:
    groups = [(names,) if isinstance(names, str) else names for names in (above, below)]
    return Column(heading, lambda figures: ratio(figures, *groups), target)


def _share_of_peak(name: str, peak: float | None) -> Column:
    def share(figures: Figures) -> float | None:
        rate = ratio(figures, ("operations",), (name,))
        return rate and peak and 100 * rate / (peak * 1e9)

    return Column("% of FMA peak", share)


def _layouts(peak: float | None) -> dict[str, tuple[str, list[Column]]]:
    mib = 2**20
    return {
        "train": (
            "One solver step, in ms",
            [
                _amount("Batch", "batch", unit=1),
                _amount("recaffe", "recaffe"),
                _amount("PyTorch", *PYTORCH),
                _amount("Caffe 1.0", "caffe"),
                _ratio("vs PyTorch", PYTORCH, "recaffe", ">= 1.6, each 1.25"),
                _ratio("vs Caffe 1.0", "caffe", "recaffe", ">= 2.5"),
                _ratio("vs one thread", "one thread", "recaffe", ">= 1.7 for two"),
                _share_of_peak("recaffe", peak),
            ],
        ),
        "infer": (
            "One image, in ms",
            [
                _amount("recaffe, lean", "lean"),
                _amount("ONNX Runtime", "onnxruntime"),
                _amount("OpenVINO", "openvino"),
                _amount("OpenCV 4", "opencv"),
                _amount("Caffe 1.0", "caffe"),
                _ratio("vs the fastest", ENGINES, "lean", ">= 1.1, each 0.85"),
                _ratio("default / lean", "default", "lean", "<= 1.15"),
                _ratio("vs one thread", "one thread", "lean", ">= 1.7 for two"),
                _share_of_peak("lean", peak),
            ],
        ),
        "sizes": (
            "One picture through caffe.dnn when no two have one size, in ms",
            [
                _amount("recaffe", "recaffe"),
                _amount("OpenCV 4", "opencv"),
                _ratio("vs OpenCV 4", "opencv", "recaffe"),
            ],
        ),
        "memory": (
            "Peak resident memory, in MiB",
            [
                _amount("Training", "train", unit=mib),
                _amount("Lean training", "lean train", unit=mib),
                _amount("PyTorch", *PYTORCH, unit=mib),
                _ratio("default / PyTorch", "train", PYTORCH, "<= 1"),
                _ratio("lean / PyTorch", "lean train", PYTORCH, "<= 1"),
                _amount("Lean inference", "lean", unit=mib),
                _amount("ONNX Runtime", "onnxruntime", unit=mib),
                _ratio("lean / ONNX Runtime", "lean", "onnxruntime", "<= 1"),
            ],
        ),
        "database": (
            "One lean solver step with crop and mirror from an LMDB, in ms",
            [
                _amount("LMDB", "lmdb"),
                _amount("Constant input", "constant"),
                _ratio("LMDB / constant", "lmdb", "constant", "<= 1.1"),
            ],
        ),
        "warm-start": (
            "From a new process to its first result, with kernels cached, in s",
            [
                _amount("recaffe", "first result", unit=1),
                _amount("import torch", "import torch", unit=1),
                _ratio("recaffe / import torch", "first result", "import torch", "<= 0.5"),
            ],
        ),
        "cold-start": (
            "From a new process to the end of its first step, with nothing cached, in s",
            [
                _amount("recaffe", "first step", unit=1),
                _amount("torch.compile", "torch.compile", unit=1),
                _ratio("recaffe / torch.compile", "first step", "torch.compile", "<= 1"),
            ],
        ),
        "torch-backend": (
            "One solver step on the torch backend, in ms",
            [
                _amount("torch backend", "torch backend"),
                _amount("PyTorch", *PYTORCH),
                _ratio("backend / PyTorch", "torch backend", PYTORCH, "<= 1.1"),
            ],
        ),
    }


def format_results(results: dict[str, Any]) -> str:
    """`results` is what the command saves as JSON."""
    parts = ["; ".join(f"{name}: {value}" for name, value in results["setting"].items() if value)]
    layouts = _layouts(results["setting"].get("FMA peak in GFLOP/s"))
    for section, rows in results["sections"].items():
        caption, columns = layouts[section]
        parts += [f"{caption}:", _table(columns, rows)]
        if beside := _beside_baseline(rows, _UNITS.get(section, 1e-3)):
            parts += ["The same beside the baseline:", _table(beside, rows)]
    parts += [f"Note: {note}" for note in results["notes"]]
    return "\n\n".join(parts)


def _beside_baseline(rows: dict[str, Figures], unit: float) -> list[Column]:
    names = dict.fromkeys(name for figures in rows.values() for name in figures)
    columns = []
    for theirs in (name for name in names if name.startswith(BASELINE)):
        ours = theirs.removeprefix(BASELINE)
        columns += [
            _amount(ours, ours, unit=unit),
            _amount("baseline", theirs, unit=unit),
            _ratio(f"{ours} / baseline", ours, theirs, "<= 1"),
        ]
    return columns


def _table(columns: list[Column], rows: dict[str, Figures]) -> str:
    text = [["Net", *map(title, rows), "Geometric mean", "Target"]]
    for column in columns:
        values = [column.value(figures) for figures in rows.values()]
        if not any(values):
            continue
        is_ratio = column.target is not None
        mean = statistics.geometric_mean(values) if is_ratio and all(values) else None
        numbers = [_number(value, is_ratio) for value in (*values, mean)]
        text.append([column.heading, *numbers, column.target or ""])
    widths = [max(map(len, cells)) for cells in text]
    lines = [list(cells) for cells in zip(*text, strict=True)]
    if len(rows) == 1:
        del lines[-2]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        f"| {' | '.join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |"
        for name, *cells in lines
    )


def _number(value: float | None, is_ratio: bool) -> str:
    if value is None:
        return ""
    if is_ratio:
        return f"{value:.2f}"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
