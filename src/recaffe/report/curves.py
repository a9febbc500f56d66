"""Plotting runs: a panel for the loss, one for each other score, and one for the rate."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from recaffe.errors import Error, printable, warn
from recaffe.report.logs import BY_CLASS, LOSS, RATE, TOTAL, Run, Series, title_of

_MOST_SCORES = 13
_MOST_ELEMENTS = 10
_MOST_CLASSES = 100
_LOSS_PANEL, _RATE_PANEL = "loss", "learning rate"
#: Each panel's curves: the index of the run, and which of its series.
Panels = dict[str, list[tuple[int, Series]]]


def plot(runs: Sequence[Run], file_format: str) -> bytes:
    """The picture as the contents of a file."""
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise Error(
            'Plots need Matplotlib. Install it: pip install "recaffe[viz]". -csv works without it.'
        ) from None
    panels = _panels(runs)
    columns = min(len(panels), 3) if len(panels) != 4 else 2
    rows = math.ceil(len(panels) / columns)
    # Names come from files, so neither "$" nor TeX may mean anything in them.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        figure = Figure(figsize=(4.2 * columns, 3.2 * rows + 0.3), layout="constrained")
        if file_format not in figure.canvas.get_supported_filetypes() or file_format == "pgf":
            raise Error(f"{file_format!r} is not a picture format. Use png, svg or pdf.")
        for number, (title, curves) in enumerate(panels.items(), 1):
            _draw_panel(figure.add_subplot(rows, columns, number), title, curves, runs)
        if len(runs) > 1:
            keys = [_key(color=_colour(index)) for index in range(len(runs))]
            names = _run_names(runs)
            figure.legend(keys, names, loc="outside upper center", ncols=4, frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format=file_format, dpi=130)
    return picture.getvalue()


def _panels(runs: Sequence[Run]) -> Panels:
    losses, rates = [], []
    scores: Panels = {}
    for index, run in enumerate(runs):
        parts = Counter(series.net for series in run.losses)
        for series, values in run.values.items():
            most = _MOST_CLASSES if series.name == BY_CLASS else _MOST_ELEMENTS
            if not values or series.element >= most:
                continue
            if series == RATE:
                rates.append((index, series))
            elif series not in run.losses or (parts[series.net] > 1 and series.name != TOTAL):
                scores.setdefault(printable(series.name), []).append((index, series))
            elif series.net != "train" or LOSS not in run.values:
                # A train net's only loss is the solver's over again, unsmoothed.
                losses.append((index, series))
    if len(scores) > _MOST_SCORES:
        warn(f"Only {_MOST_SCORES} of the {len(scores)} outputs are plotted. -csv has them all.")
    tested = sorted(scores, key=lambda name: all(s.net == "train" for _, s in scores[name]))
    tested.sort(key=lambda name: name == BY_CLASS)
    panels = {_LOSS_PANEL: losses}
    for name in tested[:_MOST_SCORES]:
        panels[f"{name} (output)" if name in (_LOSS_PANEL, _RATE_PANEL) else name] = scores[name]
    panels[_RATE_PANEL] = rates
    return {title: curves for title, curves in panels.items() if curves}


def _draw_panel(
    axes: Any, title: str, curves: list[tuple[int, Series]], runs: Sequence[Run]
) -> None:
    """With one run, colour tells its curves apart. With several it tells the runs apart."""
    from matplotlib import ticker

    kinds = list(dict.fromkeys(_kind(series) for _, series in curves))
    kinds.sort(key=lambda kind: not kind.startswith("train"))
    first_test = 0 if kinds[0].startswith("train") or title == _RATE_PANEL else 1
    keys = {}
    finite = []
    for index, series in curves:
        steps, values = zip(*sorted(runs[index].values[series].items()), strict=True)
        shown = [value if abs(value) < 1e100 else math.nan for value in values]
        finite += [value for value in shown if not math.isnan(value)]
        kind = _kind(series)
        position = first_test + kinds.index(kind)
        is_test = series.net.startswith("test")
        style = {
            "marker": "os^vD"[(position - 1) % 5] if is_test or len(steps) == 1 else None,
            "markersize": 3.5 if len(steps) <= 60 else 1.5,
            "linestyle": "--" if is_test and len(runs) > 1 and len(kinds) > 1 else "-",
            "linewidth": 1.5 if is_test or len(kinds) == 1 else 0.9,
        }
        colour = _colour(index if len(runs) > 1 else position)
        axes.plot(steps, shown, color=colour, zorder=2 + is_test, **style)
        keys[kind] = _key(color=colour if len(runs) == 1 else "0.3", **style)
        if broken := [step for step, value in zip(steps, shown, strict=True) if math.isnan(value)]:
            axes.axvline(broken[0], color=colour, linestyle=":")
            keys["first NaN or infinity"] = _key(color="0.3", linestyle=":")

    if finite and min(finite) > 0 and max(finite) > 50 * min(finite) and _is_loss(curves, runs):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    last = max(max(values, default=0) for run in runs for values in run.values.values())
    start = min(min(values, default=last) for run in runs for values in run.values.values())
    margin = max(last - start, 1) * 0.03
    axes.set_xlim(start - margin, last + margin)
    axes.set_title(title[:60], loc="left", fontweight="bold")
    axes.set_xlabel("iteration")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    if title != _RATE_PANEL and (title != BY_CLASS or len(keys) <= _MOST_ELEMENTS):
        axes.legend(list(keys.values()), list(keys), frameon=False, ncols=1 + (len(keys) > 6))


def _is_loss(curves: list[tuple[int, Series]], runs: Sequence[Run]) -> bool:
    return all(series in runs[index].losses for index, series in curves)


def _kind(series: Series) -> str:
    """What sets a curve apart from the others of its run in one panel."""
    return "train" if series.net == "solver" else title_of(series._replace(name="")).strip()


def _colour(index: int) -> str:
    return f"C{index % 10}"


def _key(**style: Any) -> Any:
    from matplotlib.lines import Line2D

    return Line2D([], [], **style)


def _run_names(runs: Sequence[Run]) -> list[str]:
    """As little of each path's end as tells them apart. Legends skip a name that starts with _."""
    parts = [PurePath(run.path).parts for run in runs]
    for length in range(1, max(map(len, parts)) + 1):
        names = [printable("/".join(path[-length:])) for path in parts]
        if len(set(names)) == len(names):
            break
    return [f" {name}" for name in names]
