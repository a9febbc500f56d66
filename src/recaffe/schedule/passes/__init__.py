"""The passes that every backend shares, in the order they run. A backend adds its own after."""

from collections.abc import Callable, Collection

from recaffe.schedule.passes.batch_norm import fuse_batch_norm
from recaffe.schedule.passes.constants import fold_constants, hoist_channel_terms
from recaffe.schedule.passes.fusion import fuse_maps
from recaffe.schedule.passes.moves import fuse_shuffles, join_priors, map_before_concat
from recaffe.schedule.passes.narrowing import hoist_roundings, separate_observed
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.program import Call, Schedule, Segment, Slot

PASSES: tuple[Callable[[Segment], Segment], ...] = (
    drop_dead_work,
    separate_observed,
    hoist_roundings,
    join_priors,
    fuse_shuffles,
    fuse_batch_norm,
    map_before_concat,
    fuse_maps,
    hoist_channel_terms,
    fold_constants,
)


def optimize(schedule: Schedule, unobserved: Collection[Slot]) -> Schedule:
    """`unobserved` are the slots that nobody reads once the schedule has run."""
    parts: list[Segment | Call] = []
    read_later: set[Slot] = set()
    for part in reversed(schedule):
        if isinstance(part, Call):
            read_later.update(part.reads)
        else:
            stores = {
                slot: value
                for slot, value in part.stores.items()
                if slot not in unobserved or slot in read_later
            }
            part = part._replace(stores=stores)
            for rewrite in PASSES:
                part = rewrite(part)
            read_later.update(part.loads.values())
        parts.append(part)
    return tuple(reversed(parts))
