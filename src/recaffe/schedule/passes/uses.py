"""Who writes and who reads each value of a segment."""

from recaffe.schedule.ops import Op
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Value


class Uses:
    def __init__(self, segment: Segment) -> None:
        self.position = {op: index for index, op in enumerate(segment.ops)}
        self.writer = {value: op for op in segment.ops for value in op.outputs}
        self.stored = segment.stored()
        self.readers: dict[Value, list[Op]] = {}
        for op in segment.ops:
            for value in dict.fromkeys(op.inputs):
                self.readers.setdefault(value, []).append(op)

    def only_reader(self, value: Value) -> Op | None:
        """The one op that reads a value, if nothing else can see it."""
        readers = self.readers.get(value, ())
        return readers[0] if len(readers) == 1 and value not in self.stored else None

    def is_ready(self, value: Value, op: Op) -> bool:
        """Whether the value is written before the op runs."""
        return value not in self.writer or self.position[self.writer[value]] < self.position[op]
