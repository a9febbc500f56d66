"""Concat without copying: products that only feed one are written straight into its top."""

from collections.abc import Collection, Sequence

from recaffe.blob import Blob
from recaffe.plan.steps import Chain, Step
from recaffe.roles import ChannelJoining


def place_parts(steps: Sequence[Step], droppable: Collection[Blob], whole_net: bool) -> None:
    """Set `Tensor.part_of` where that is safe, and clear it elsewhere.

    A part that a script can still read must not change with the top that it lies in, nor the top
    with it. So then the pass must run both, and no layer may overwrite the top afterwards.
    """
    last_writers = {blob: step for step in steps for node in step.nodes for blob in node.tops}
    for blob in last_writers:
        blob.values.part_of = None
    for step in steps:
        node = step.first
        if not (isinstance(node.layer, ChannelJoining) and node.layer.fusable) or node.saves:
            continue
        top = node.tops[0]
        undisturbed = whole_net and last_writers[top] is step and top not in droppable
        start = 0
        for blob in node.bottoms:
            writer = last_writers.get(blob)
            if _is_plain_product(writer, blob) and (undisturbed or blob in droppable):
                blob.values.part_of = top.values, start
            start += blob.dims[1]


def _is_plain_product(step: Step | None, blob: Blob) -> bool:
    """Whether the step makes the blob in one go, and nothing but the Concat reads it."""
    if not isinstance(step, Chain) or step.producer is None or step.output is not blob:
        return False
    return not (step.last.needs_backward or step.last.losses or step.first.saves)
