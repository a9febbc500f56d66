"""The README's chart: for each kind of work, our speed on each net over the fastest peer's."""

import math
import statistics
from pathlib import Path
from typing import Any

from benchmarks.nets import title
from benchmarks.ratios import HEADLINES, Figures, Headline, best

_AHEAD, _BEHIND, _GREY = "#c2571a", "#5b7fa6", "#666666"
#: The room for a panel's heading and axis, in bars.
_MARGIN = 3


def draw_chart(results: dict[str, Any], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    sections = results["sections"] or results["avx2"]
    panels = [(line, sections.get(name, {})) for name, line in HEADLINES.items()]
    panels = [(line, rows) for line, rows in panels if line.column.values(rows)]
    if not panels:
        raise SystemExit(f"The chart needs one of the sections {', '.join(HEADLINES)}.")
    columns = [column for column in (panels[:1], panels[1:]) if column]
    heights = [[len(rows) + _MARGIN for _, rows in column] for column in columns]
    size = 5.2 * len(columns), 0.5 + 0.18 * max(map(sum, heights))
    figure = Figure(figsize=size, layout="constrained")
    figure.supxlabel("Our speed over that of the fastest peer, which is named", fontsize=9)
    parts = figure.subfigures(1, len(columns), squeeze=False)[0]
    for part, column in zip(parts, columns, strict=True):
        ratios = [len(rows) for _, rows in column]
        stack = part.subplots(len(column), squeeze=False, height_ratios=ratios)[:, 0]
        for axes, (headline, rows) in zip(stack, column, strict=True):
            _draw_panel(axes, headline, rows)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "recaffe"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _draw_panel(axes: Any, headline: Headline, rows: dict[str, Figures]) -> None:
    speeds = dict(sorted(headline.column.values(rows).items(), key=lambda item: -item[1]))
    colours = [_AHEAD if speed >= 1 else _BEHIND for speed in speeds.values()]
    bars = axes.barh(range(len(speeds)), list(speeds.values()), 0.7, color=colours)
    labels = [f"{speed:.2f}  {_fastest(headline, rows[net])}" for net, speed in speeds.items()]
    axes.bar_label(bars, labels, padding=3, fontsize=7)
    axes.axvline(1, color=_GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(speeds)), map(title, speeds))
    axes.set(xlim=(0, 1.4 * max(1, *speeds.values())), ylim=(len(speeds) - 0.4, -0.6))
    axes.tick_params(labelsize=8)
    mean = statistics.geometric_mean(speeds.values())
    axes.set_title(f"{headline.work}: mean {mean:.2f}", loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)


def _fastest(headline: Headline, figures: Figures) -> str:
    return headline.peers[min(headline.peers, key=lambda name: best(figures, name) or math.inf)]
