"""What a net asks of a backend: to compile segments of ops, and to serve layers that use arrays."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from recaffe.backends.storage import Buffer, Storage
from recaffe.errors import Error
from recaffe.schedule.attributes import Detection
from recaffe.schedule.ops import Op, Shapes
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Array, Shape, Value

#: Is given an op and the seconds that it took.
Timer = Callable[[Op, float], None]


class Workspace:
    """Memory that is in use only during a run, so that all of a net's executables share it."""

    def __init__(self) -> None:
        self.memory: Any = None
        #: Changes whenever addresses that were given out have lapsed.
        self.generation = 0

    def carve(self, counts: Sequence[int]) -> list[int]:
        """Addresses for arrays of this many floats, each on a cache line of its own."""
        starts = list(itertools.accumulate((-(-count // 16) * 16 for count in counts), initial=0))
        if self.memory is None or self.memory.array.size < starts[-1]:
            self.release()  # so that the old and the new never exist together
            self.memory = Buffer.allocated(None, starts[-1])
        return [self.memory.address + 4 * start for start in starts[:-1]]

    def release(self) -> None:
        self.generation += 1
        self.memory = None


class OpError(Exception):
    """An op has refused its shapes or its numbers. The net names the layer."""

    def __init__(self, op: Op, error: Exception) -> None:
        self.op, self.error = op, error


class Executable(Protocol):
    """A backend's form of a segment, for any sizes."""

    def bind(self) -> Any:
        """All that depends on the sizes which the values have now. It has `nbytes`."""

    def run(self, binding: Any, timer: Timer | None = None) -> None:
        """Load the slots, run the ops, and store the results."""

    def repeater(self, binding: Any) -> Callable[[], None] | None:
        """What does the last run again on the same buffers, asking no slot, if that can be done.

        It is right until anything else uses the slots or changes a parameter.
        """

    def release(self) -> None:
        """Let go of all memory that the next run can get again."""

    def is_compiled(self, op: Op) -> bool:
        """Whether the op runs without Python."""


class Backend(Protocol):
    name: str
    #: The array API namespace of the arrays that `read` returns.
    xp: Any
    #: The `device` argument for that namespace's functions that create arrays.
    device: Any
    #: The NumPy type of host copies.
    dtype: Any

    @property
    def has_bfloat16(self) -> bool:
        """Whether it convolves in bfloat16 itself. If not, it does so in float32, rounded."""

    def compile(self, segment: Segment, workspace: Workspace) -> Executable: ...

    def place(self, segment: Segment) -> tuple[Segment, Mapping[Value, str]]:
        """The segment after this backend's own passes, and words for where each value lies."""

    def footprint(self, segment: Segment) -> Collection[Value]:
        """Values whose sizes add up to the memory that a run takes besides the slots."""

    def synchronize(self) -> None:
        """Wait until all the work asked for so far is done."""

    def memory(self) -> tuple[float, str]:
        """The most bytes that its arrays can take, and words for who has them."""

    def read_scalar(self, storage: Storage) -> Any:
        """A float, or an array that waits for the device only when it is made into one."""

    # For layers that compute on arrays. See `Tensor`.

    def working(self) -> AbstractContextManager[object]:
        """To be held while computing on the arrays of `xp`. It may keep other threads out."""

    def read(self, storage: Storage, shape: Shape) -> Array: ...

    def write(self, storage: Storage, shape: Shape) -> Array: ...

    def assign(self, storage: Storage, shape: Shape, array: Array) -> None:
        """Copy in an array that broadcasts to the shape. It may overlap the storage."""

    def add_rows(self, storage: Storage, shape: Shape, indices: Array, rows: Array) -> None: ...

    def from_host(self, array: np.ndarray) -> Array:
        """A NumPy array as one of `xp`. Floats take the backend's precision; other types stay."""

    def to_host(self, array: Array) -> np.ndarray:
        """An array of `xp` as NumPy's. This waits for the device."""

    def require(self, condition: Array, message: Any) -> None:
        """Raise `Error(message())` unless `condition` is true everywhere.

        A device may put off the check rather than wait, so the caller must go on safely (clip its
        indices, say), and `message` must use only arrays that later passes do not overwrite.
        """

    def to_bfloat16(self, array: Array) -> Array:
        """The nearest bfloat16 numbers, in the array's own type."""

    def matmul(self, a: Array, b: Array) -> Array:
        """The product of two matrices, either of which may be a transposed view."""

    def detect(
        self, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray, settings: Detection
    ) -> list[np.ndarray]:
        """For each image, its rows of image, class, score, x1, y1, x2, y2. All are host arrays.

        For P priors, the offsets are (N, P, boxes per prior, 4) and the scores (N, P, classes).
        The priors are (2, P, 4) with their variances, which need not be there unless they are used.
        """


def bind_ops(ops: Sequence[Op], shapes: Shapes) -> list[Op]:
    """The ops for these shapes, which every backend checks here before it runs any."""
    bound = []
    for op in ops:
        try:
            bound.append(op.bound(shapes))
        except Error as error:
            raise OpError(op, error) from None
    return bound
