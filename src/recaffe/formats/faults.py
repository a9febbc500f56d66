"""The faults of a prototxt, and the one error that lists them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb

#: Distinct faults that an error lists. Spelling hints are costly, so later ones go without.
MOST_SHOWN = 100
_MOST_LINES_SHOWN = 5


@dataclass(frozen=True)
class Fault:
    """Something wrong in a prototxt."""

    line: int | None
    cause: str
    #: The LayerParameter or V1LayerParameter it is in.
    layer: Any = None


def report(faults: Iterable[Fault], path: str | None) -> Error:
    """One error for all the faults, in the order of their lines, with repeats folded."""
    by_cause: dict[str, list[Fault]] = {}
    for fault in sorted(faults, key=lambda fault: fault.line or 0):
        by_cause.setdefault(fault.cause, []).append(fault)
    entries = [_entry(same, path) for same in list(by_cause.values())[:MOST_SHOWN]]
    if len(by_cause) > len(entries):
        entries.append(f"and {len(by_cause) - len(entries)} more")
    if len(entries) == 1:
        return Error(entries[0])
    subject = "the definition" if path is None else printable(path)
    return Error("\n  ".join([f"{subject} has {len(by_cause)} problems:", *entries]))


def _entry(same: list[Fault], path: str | None) -> str:
    first, *others = same
    if path is None:
        parts = [] if first.line is None else [f"line {first.line}"]
    else:
        parts = [printable(path) + ("" if first.line is None else f":{first.line}")]
    if first.layer is not None:
        is_v0 = isinstance(first.layer, pb.V1LayerParameter) and first.layer.HasField("layer")
        if name := (first.layer.layer if is_v0 else first.layer).name:
            parts.append(f"layer {name!r}")
    entry = ": ".join([*parts, first.cause])
    lines = list(dict.fromkeys(fault.line for fault in others if fault.line != first.line))
    if not lines:
        return entry
    listed = ", ".join(map(str, lines[:_MOST_LINES_SHOWN]))
    if len(lines) > _MOST_LINES_SHOWN:
        listed += f" and {len(lines) - _MOST_LINES_SHOWN} more"
    return f"{entry} (Also on line{'s' * (len(lines) > 1)} {listed}.)"
