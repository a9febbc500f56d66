"""The facts of a net, or of a solver and its nets, as text for a terminal."""

import itertools
import textwrap
from collections.abc import Collection, Iterable, Sequence

from recaffe.errors import printable
from recaffe.report.facts import Facts

#: A table cell: one line, or several.
Cell = str | Sequence[str]
_UNKNOWN = "?"
#: Names that splitting made up are cut to this length in the table of layers.
_MADE_UP_WIDTH = 30


def describe(facts: Facts, bookkeeping: bool = False) -> str:
    if "solver" not in facts:
        sections = _net(facts, "Net", bookkeeping)
    else:
        sections = [_solver(facts), *_net(facts, "Train net", bookkeeping)]
        for index, net in enumerate(facts["test_nets"]):
            sections += _net(net, f"Test net #{index}", bookkeeping)
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def shape_text(shape: Sequence[int] | None, times: str = "x") -> str:
    return _UNKNOWN if shape is None else times.join(map(str, shape)) or "scalar"


def _solver(facts: Facts) -> list[str]:
    solver = facts["solver"]
    rows: list[list[Cell]] = [["type", solver["type"]]]
    if solver["upgrades"]:
        rows.append(["upgraded", ", ".join(solver["upgrades"])])
    rows.append(["train net", _origin(facts["source"])])
    for index, net in enumerate(facts["test_nets"]):
        schedule = f"{net['test_iter']} batches every {solver['test_interval']} steps"
        rows.append([f"test net #{index}", f"{_origin(net['source'])}; {schedule}"])
    if solver["weights"]:
        rows.append(["weights", solver["weights"]])
    if solver["asks_for_gpu"]:
        rows.append(["solver_mode", "GPU; a machine without one trains on the CPU, after a notice"])
    heading = "Solver" if solver["path"] is None else f"Solver {solver['path']}"
    return [f"== {heading}", *_table(rows), *_warnings(solver["warnings"])]


def _origin(source: Facts) -> str:
    if source["file"] is None:
        return f"written in the solver, as {source['field']}"
    return f"from {source['field']}: {source['file']!r}"


def _net(net: Facts, role: str, bookkeeping: bool) -> list[list[str]]:
    title = " ".join(filter(None, [role, net["name"] and repr(net["name"])]))
    stages = f", stages {', '.join(map(repr, net['stages']))}" if net["stages"] else ""
    head: list[list[Cell]] = [
        ["file", net["path"] or "none"],
        ["state", f"phase {net['phase']}, level {net['level']}{stages}"],
        ["upgraded", ", ".join(net["upgrades"]) or "nothing"],
        ["inputs", ", ".join(net["inputs"]) or "none"],
        ["outputs", ", ".join(net["outputs"]) or "none"],
    ]
    return [
        [f"== {title}", *_table(head)],
        _filtered(net["filtered"]),
        *(_bookkeeping(net["bookkeeping"]) if bookkeeping else ()),
        _splits(net["splits"]),
        ["Layers", *_layers(net["layers"])],
        ["Totals", *_totals(net["totals"], net["lean"])],
        _warnings(net["warnings"]),
    ]


def _filtered(layers: list[Facts]) -> list[str]:
    lines = ["Filtered out" if layers else "Filtered out: nothing"]
    for layer in layers:
        line = "" if layer["line"] is None else f", line {layer['line']}"
        lines.append(f"  {layer['name']} ({layer['type']}{line}): {layer['reason']}")
    return lines


def _port(port: Facts) -> str:
    side = "top" if "top" in port else "bottom"
    return f"({port['layer']}, {side} {port[side]})"


def _splits(tops: list[Facts]) -> list[str]:
    lines = ["Splits" if tops else "Splits: none, since no top is used more than once"]
    for top in tops:
        lines.append(
            f"  {top['blob']}, written by {_port(top['writer'])}, is used {top['uses']} times. "
            f"Added Split {top['split']}:"
        )
        uses = [f"as a loss of weight {_plain(top['loss_weight'])}"] if top["loss_weight"] else []
        uses += [f"by {_port(reader)}" for reader in top["readers"]]
        rows = [[use, f"-> {name}"] for use, name in zip(uses, top["branches"], strict=True)]
        lines += [f"  {line}" for line in _table(rows)]
    return lines


def _bookkeeping(books: Facts) -> list[list[str]]:
    writers = [[blob, _port(port)] for blob, port in books["last_writers"].items()]
    sources = [[_port(b["reader"]), b["blob"], _port(b["source"])] for b in books["bottoms"]]
    uses = [
        [
            _port(top["writer"]),
            top["blob"],
            str(len(top["readers"])),
            _plain(top["loss_weight"]),
            str(top["uses"]),
            top["split"] or "",
        ]
        for top in books["tops"]
    ]
    heads = ["top", "blob", "readers", "written loss weight", "uses", "split"]
    return [
        ["Last writer of each blob", *_table([["blob", "last writer"], *writers])],
        ["Source of each bottom", *_table([["bottom", "blob", "source"], *sources])],
        ["Uses of each top", *_table([heads, *uses], right=(2, 3, 4))],
    ]


def _layers(layers: list[Facts]) -> list[str]:
    made_up = {
        name for layer in layers if layer["inserted"] for name in (layer["name"], *layer["tops"])
    }

    def short(name: str) -> str:
        is_cut = name in made_up and len(name) > _MADE_UP_WIDTH
        return "..." + name[3 - _MADE_UP_WIDTH :] if is_cut else name

    heads = [
        "#",
        "name",
        "type",
        "bottoms",
        "tops",
        "shape",
        "parameters",
        "mult-adds",
        "memory",
        "fused",
        "backward",
    ]
    rows: list[Sequence[Cell]] = [heads]
    for index, layer in enumerate(layers):
        shapes = [
            shape_text(shape) + (f", loss x {_plain(weight)}" if weight else "")
            for shape, weight in zip(layer["top_shapes"], layer["loss_weights"], strict=True)
        ]
        verdict = {True: "yes", False: "no", None: _UNKNOWN}[layer["needs_backward"]]
        rows.append(
            [
                str(index),
                short(layer["name"]),
                layer["type"],
                [short(name) for name in layer["bottoms"]],
                [short(name) for name in layer["tops"]],
                shapes,
                _parameters(layer["parameters"]),
                "" if layer["multiply_adds"] == 0 else _count(layer["multiply_adds"]),
                "" if layer["top_bytes"] == 0 else _bytes(layer["top_bytes"]),
                "" if layer["fused_into"] is None else f"into {layer['fused_into']}",
                ": ".join(filter(None, [verdict, layer["backward_reason"]])),
            ]
        )
    return _table(rows, right=(0, 7, 8))


def _parameters(parameters: list[Facts] | None) -> Cell:
    if parameters is None:
        return _UNKNOWN
    texts = [
        shape_text(parameter["shape"])
        + (f" {parameter['name']!r}" if parameter["name"] else "")
        + ("" if parameter["shared_with"] is None else f" of {parameter['shared_with']}")
        for parameter in parameters
    ]
    return texts if any(parameter["name"] for parameter in parameters) else ", ".join(texts)


def _totals(totals: Facts, lean: bool) -> list[str]:
    layers, steps = str(totals["layers"]), totals["steps"]
    if steps is not None:
        layers += f", which {'a lean' if lean else 'the'} schedule runs in {steps} steps"
    parameters = blobs = work = _UNKNOWN
    if (count := totals["parameters"]) is not None:
        parameters = f"{count:,} in {_bytes(totals['parameter_bytes'])}"
        if frozen := count - totals["learned_parameters"]:
            parameters += f"; {frozen:,} of them have lr_mult 0"
    if totals["multiply_adds"] is not None:
        work = f"{_count(totals['multiply_adds'])} in one forward pass of the whole batch"
    if totals["planned_bytes"] is not None:
        blobs = (
            f"{_bytes(totals['top_bytes'])} of data; the schedule takes "
            f"{_bytes(totals['planned_bytes'])} for the data and diffs that it needs"
        )
    rows = [["layers", layers], ["parameters", parameters], ["mult-adds", work], ["blobs", blobs]]
    return _table(rows)


def _warnings(warnings: list[str]) -> list[str]:
    lines = ["Warnings"] if warnings else []
    for warning in warnings:
        lines += ("  -" + textwrap.indent(warning, "    ")[3:]).split("\n")
    return lines


def _plain(number: float | str) -> str:
    return number if isinstance(number, str) else f"{number:g}"


def _count(count: int | None) -> str:
    return _scaled(count, 1000, ("", " K", " M", " G", " T"))


def _bytes(count: int | None) -> str:
    return _scaled(count, 1024, (" B", " KiB", " MiB", " GiB", " TiB"))


def _scaled(count: int | None, base: int, units: Sequence[str]) -> str:
    if count is None:
        return _UNKNOWN
    power = sum(count >= base**power for power in range(1, len(units)))
    return f"{count / base**power:.{min(power, 1)}f}{units[power]}"


def _table(rows: Iterable[Sequence[Cell]], right: Collection[int] = ()) -> list[str]:
    """Indented lines of aligned columns. `right` lists the columns that hold numbers."""
    lines = [
        [printable(text) for text in line]
        for row in rows
        for line in itertools.zip_longest(
            *([cell] if isinstance(cell, str) else cell for cell in row), fillvalue=""
        )
    ]
    # One very long name must not pad every other row.
    widths = [min(max(map(len, column)), 60) for column in zip(*lines, strict=True)]
    return [
        "".join(
            "  " + (text.rjust(width) if column in right else text.ljust(width))
            for column, (text, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    ]
