"""What a net's schedule shows: which layers are fused, and the ops themselves."""

from collections.abc import Iterator

from recaffe.backends import default_backend
from recaffe.errors import printable
from recaffe.net import Network
from recaffe.net.memory import slot_names
from recaffe.schedule.program import Call, Schedule
from recaffe.schedule.text import Printer


def fused_into(schedule: Schedule) -> dict[int, int]:
    """For each layer whose forward pass is fused into an earlier layer's, the first of them."""
    heads: dict[int, int] = {}
    for part in schedule:
        for op in () if isinstance(part, Call) else part.ops:
            if op.direction == "forward":
                heads.update(
                    (layer, heads.get(op.layers[0], op.layers[0])) for layer in op.layers[1:]
                )
    return heads


def describe_schedule(network: Network) -> str:
    request = network.whole_request()
    before, after = network.scheduler.lower(request), network.schedule(request)
    lines = ["Before the passes", *_lines(network, before, placed=False)]
    lines += ["", "After the passes", *_lines(network, after, placed=True)]
    return "\n".join(map(printable, lines))


def _lines(network: Network, schedule: Schedule, placed: bool) -> Iterator[str]:
    names = slot_names(network.nodes) | {network.scheduler.loss: "the loss"}
    printer = Printer(names, [layer.name for layer in network.layers])
    for part in schedule:
        if isinstance(part, Call):
            yield f"  {printer.call(part)}"
        elif part.ops or part.stores:
            segment, places = default_backend().place(part) if placed else (part, {})
            yield "  segment"
            yield from (f"    {line}" for line in printer.segment(segment, places))
