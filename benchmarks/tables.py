"""Results as Markdown tables: the figures, the ratios, and the target for each ratio."""

import statistics
from functools import partial
from typing import Any

from benchmarks.nets import title
from benchmarks.peers import NOT_HELD
from benchmarks.ratios import (
    BASELINE,
    ENGINES,
    HEADLINES,
    MODELLED_WORKERS,
    Column,
    Figures,
    Target,
    best,
    ratio,
)

#: What each section's table counts in, where that is not milliseconds.
_UNITS = {"memory": 2**20, "warm-start": 1, "cold-start": 1}
_WORK = (("infer", "Image"), ("train", "Step"))
_HELD = tuple(name for name in ENGINES if name not in NOT_HELD)


def _amount(heading: str, *names: str, unit: float = 1e-3) -> Column:
    return Column(heading, lambda figures: (least := best(figures, names)) and least / unit)


def _speed(heading: str, theirs: Any, ours: str, mean: float | None = None) -> Column:
    return Column(heading, lambda figures: ratio(figures, theirs, ours), Target(mean))


def _cost(heading: str, ours: Any, theirs: Any, each: float) -> Column:
    return Column(heading, lambda figures: ratio(figures, ours, theirs), Target(None, each, True))


def _default_over_lean(figures: Figures) -> float | None:
    return ratio(figures, "default", "lean" if "lean" in figures else "recaffe")


def _beside_engines(section: str, ours: str, avx2: bool) -> list[Column]:
    return [
        _amount("recaffe", ours),
        *(_amount(heading, name) for name, heading in ENGINES.items()),
        HEADLINES[section].column,
        *([_speed("vs the fastest that is held", _HELD, ours)] if avx2 else []),
    ]


def _share_of_peak(name: str, peak: float | None) -> Column:
    def share(figures: Figures) -> float | None:
        rate = ratio(figures, "operations", name)
        return rate and peak and 100 * rate / (peak * 1e9)

    return Column("% of FMA peak", share)


def _layouts(peak: float | None, avx2: bool) -> dict[str, tuple[str, list[Column]]]:
    mib = 2**20
    readable = Column("default / lean", _default_over_lean, Target(None, 1.1, True))
    return {
        "deploy": (
            "One image through caffe.dnn on published nets, with detections decoded, in ms",
            [*_beside_engines("deploy", "recaffe", avx2), readable],
        ),
        "infer": (
            "One image through a lean classifier, in ms",
            [
                *_beside_engines("infer", "lean", avx2),
                _amount("Caffe 1.0", "caffe"),
                readable,
                _speed("vs one thread", "one thread", "lean", 1.7),
                _share_of_peak("lean", peak),
            ],
        ),
        "train": (
            "One solver step, in ms",
            [
                _amount("Batch", "batch", unit=1),
                _amount("recaffe", "recaffe"),
                _amount("PyTorch", "pytorch"),
                _amount("Caffe 1.0", "caffe"),
                HEADLINES["train"].column,
                _speed("vs Caffe 1.0", "caffe", "recaffe", 2.5),
                _speed("vs one thread", "one thread", "recaffe", 1.7),
                _share_of_peak("recaffe", peak),
            ],
        ),
        **{
            precision: (
                f"One image through caffe.dnn in {precision}, with detections decoded, in ms",
                [
                    *_beside_engines(precision, "recaffe", avx2),
                    _amount("Our float32", "float32"),
                    _speed("vs our float32", "float32", "recaffe"),
                ],
            )
            for precision in ("int8", "bfloat16")
        },
        "train-bfloat16": (
            "One solver step in bfloat16, in ms",
            [
                _amount("Batch", "batch", unit=1),
                _amount("recaffe", "recaffe"),
                _amount("PyTorch, autocast", "pytorch"),
                HEADLINES["train-bfloat16"].column,
                _amount("Our float32", "float32"),
                Column(
                    "vs our float32",
                    partial(ratio, above="float32", below="recaffe"),
                    Target(None, 1.4),
                ),
            ],
        ),
        "batches": (
            "32 images through a lean classifier, in ms",
            [*_beside_engines("batches", "lean", avx2), _share_of_peak("lean", peak)],
        ),
        "sizes": (
            "One picture through caffe.dnn when no two have one size, in ms",
            [
                _amount("recaffe", "recaffe"),
                _amount("OpenCV 4", "opencv"),
                HEADLINES["sizes"].column,
            ],
        ),
        "oversubscription": (
            "The ms for each call, of one process and of two that both have a thread for each core",
            [
                column
                for task, work in _WORK
                for column in (
                    _amount(f"{work}, one", f"{task} alone"),
                    _amount(f"{work}, two", f"{task} together"),
                    Column(
                        f"{work}s a second, two / one",
                        partial(ratio, above=f"{task} alone", below=f"{task} together"),
                        Target(None, 0.8),
                    ),
                )
            ],
        ),
        "many-cores": (
            "A model, not a measurement: the most that workers could speed up the compiled stages "
            "over one thread, from the schedule and the tasks' times, if handing over and memory "
            "bandwidth cost nothing",
            [
                _speed(
                    f"{work}, {workers} workers", f"{task} for {workers}", f"{task} on {workers}"
                )
                for task, work in _WORK
                for workers in MODELLED_WORKERS
            ],
        ),
        "memory": (
            "Peak resident memory, in MiB",
            [
                _amount("Training", "train", unit=mib),
                _amount("Lean training", "lean train", unit=mib),
                _amount("PyTorch", "pytorch", unit=mib),
                _cost("default / PyTorch", "train", "pytorch", 1),
                _cost("lean / PyTorch", "lean train", "pytorch", 1),
                _amount("Lean inference", "lean", unit=mib),
                _amount("ONNX Runtime", "onnxruntime", unit=mib),
                _cost("lean / ONNX Runtime", "lean", "onnxruntime", 1),
            ],
        ),
        "database": (
            "One lean solver step with crop and mirror from an LMDB, in ms",
            [
                _amount("LMDB", "lmdb"),
                _amount("Constant input", "constant"),
                _cost("LMDB / constant", "lmdb", "constant", 1.1),
            ],
        ),
        "warm-start": (
            "From a new process to its first result, with kernels cached, in s",
            [
                _amount("recaffe", "first result", unit=1),
                _amount("import torch", "import torch", unit=1),
                _cost("recaffe / import torch", "first result", "import torch", 0.5),
            ],
        ),
        "cold-start": (
            "From a new process to the end of its first step, with nothing cached, in s",
            [
                _amount("recaffe", "first step", unit=1),
                _amount("torch.compile", "torch.compile", unit=1),
                _cost("recaffe / torch.compile", "first step", "torch.compile", 1),
            ],
        ),
        "torch-backend": (
            "One solver step on the torch backend, in ms",
            [
                _amount("torch backend", "torch backend"),
                _amount("PyTorch", "pytorch"),
                _cost("backend / PyTorch", "torch backend", "pytorch", 1.1),
            ],
        ),
    }


def format_results(results: dict[str, Any]) -> str:
    """`results` is what the command saves as JSON."""
    parts = ["; ".join(f"{name}: {value}" for name, value in results["setting"].items() if value)]
    peak, summaries = results["setting"].get("FMA peak in GFLOP/s"), []
    for key, remark in (("sections", ""), ("avx2", ", held to AVX2")):
        layouts = _layouts(None if remark else peak, bool(remark))
        for section, rows in results.get(key, {}).items():
            if not any(rows.values()):  # A note says why.
                continue
            caption, columns = layouts[section]
            parts += [f"{caption}{remark}:", _table(columns, rows)]
            if beside := _beside_baseline(rows, _UNITS.get(section, 1e-3)):
                parts += ["The same beside the baseline:", _table(beside, rows)]
        if summary := _summary(results.get(key, {})):
            summaries += [f"Our speed over the fastest peer's on each net{remark}:", summary]
    parts += [f"Note: {note}" for note in results["notes"]]
    return "\n\n".join(parts + summaries)


def _summary(sections: dict[str, dict[str, Figures]]) -> str:
    lines = []
    for section, (work, _, _, target) in HEADLINES.items():
        rows = sections.get(section, {})
        if values := HEADLINES[section].column.values(rows):
            count = f"{len(values)}" + (f" of {len(rows)}" if len(values) < len(rows) else "")
            mean, worst = _mean_and_worst(values, target)
            lines.append(
                [work, count, mean, worst, str(target), "yes" if target.met(values) else "no"]
            )
    heading = ["Work", "Nets", "Geometric mean", "Worst", "Target", "Met"]
    return markdown([heading, *lines]) if lines else ""


def _mean_and_worst(values: dict[str, float], target: Target) -> list[str]:
    worst = target.worst(values)
    mean = statistics.geometric_mean(values.values())
    return [f"{mean:.2f}", f"{values[worst]:.2f} on {title(worst)}"]


def _beside_baseline(rows: dict[str, Figures], unit: float) -> list[Column]:
    names = dict.fromkeys(name for figures in rows.values() for name in figures)
    columns = []
    for theirs in (name for name in names if name.startswith(BASELINE)):
        ours = theirs.removeprefix(BASELINE)
        columns += [
            _amount(ours, ours, unit=unit),
            _amount("baseline", theirs, unit=unit),
            _cost(f"{ours} / baseline", ours, theirs, 1),
        ]
    return columns


def _table(columns: list[Column], rows: dict[str, Figures]) -> str:
    text = [["Net", *map(title, rows), "Geometric mean", "Worst", "Target"]]
    for column in columns:
        if values := column.values(rows):
            target = column.target
            numbers = [_number(values.get(name), target is not None) for name in rows]
            ends = [*_mean_and_worst(values, target), str(target)] if target else [""] * 3
            text.append([column.heading, *numbers, *ends])
    lines = [list(cells) for cells in zip(*text, strict=True)]
    if len(rows) == 1:
        del lines[-3:-1]
    return markdown([line for line in lines if any(line[1:])])


def markdown(lines: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(
        f"| {' | '.join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |"
        for name, *cells in (lines[0], rule, *lines[1:])
    )


def _number(value: float | None, is_ratio: bool) -> str:
    if value is None:
        return ""
    if is_ratio:
        return f"{value:.2f}"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
