"""The README's chart: each net's speed in training and inference, relative to the peers."""

from pathlib import Path
from typing import Any

from benchmarks.nets import title
from benchmarks.tables import ENGINES, PYTORCH, ratio

_OURS, _RIVAL, _CAFFE = "#c2571a", "#5b7fa6", "#b8b8b8"
#: For each section: the heading, whose speed counts as 1, and the bars.
_PANELS = {
    "train": (
        "Training speed (PyTorch = 1)",
        PYTORCH,
        [("recaffe", ("recaffe",), _OURS), ("PyTorch", PYTORCH, _RIVAL)],
    ),
    "infer": (
        "Speed on one image (fastest other = 1)",
        ENGINES,
        [
            ("recaffe", ("lean",), _OURS),
            ("Fastest of ONNX Runtime, OpenVINO, OpenCV 4", ENGINES, _RIVAL),
        ],
    ),
}


def draw_chart(results: dict[str, Any], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    panels = {name: rows for name, rows in results["sections"].items() if name in _PANELS}
    if not panels:
        raise SystemExit("The chart needs the section train or infer.")
    height = 1.4 + 0.5 * max(map(len, panels.values()))
    figure = Figure(figsize=(5 * len(panels), height), layout="constrained")
    for axes, (name, rows) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        _draw_panel(axes, rows, *_PANELS[name])
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "recaffe"}):
        figure.savefig(path, metadata={"Date": None})


def _draw_panel(axes: Any, rows: Any, heading: str, unit: tuple[str, ...], bars: Any) -> None:
    for place, (label, names, colour) in enumerate([*bars, ("Caffe 1.0", ("caffe",), _CAFFE)]):
        speeds = [ratio(figures, unit, names) or 0 for figures in rows.values()]
        places = [row + 0.27 * (place - 1) for row in range(len(rows))]
        drawn = axes.barh(places, speeds, 0.27, color=colour, label=label)
        if names != unit:
            texts = [f"{speed:.2f}" if speed else "" for speed in speeds]
            axes.bar_label(drawn, texts, padding=2, fontsize=8)
    axes.set_yticks(range(len(rows)), [title(name) for name in rows])
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_title(heading, loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0), borderaxespad=3, frameon=False, fontsize=8)
