"""Dropping work whose results nobody uses."""

from recaffe.schedule.ops import Indices
from recaffe.schedule.program import Segment


def drop_dead_work(segment: Segment) -> Segment:
    """Keep what leads to a store, and the checks of labels."""
    live, kept = segment.stored(), []
    for op in reversed(segment.ops):
        if not live.isdisjoint(op.outputs) or isinstance(op, Indices):
            live.update(op.inputs)
            kept.append(op)
    loads = {value: slot for value, slot in segment.loads.items() if value in live}
    return segment._replace(loads=loads, ops=tuple(reversed(kept)))
