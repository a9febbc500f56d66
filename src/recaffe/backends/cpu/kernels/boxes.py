"""Non-maximum suppression."""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    lane_sum,
    maximum,
    minimum,
    repeat_while,
    select,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words, as_int


@kernel()
def suppress(
    task: Int,
    boxes: Floats,
    count: Int,
    threshold: Float,
    eta: Float,
    extent: Float,
    limit: Int,
    scratch: Floats,
    result: Words,
) -> None:
    """Writes how many boxes are kept, then their indices. `scratch` has 5 * `limit` floats."""
    x1s, y1s, x2s, y2s, areas = (scratch + plane * limit for plane in range(5))
    index, kept, bar = Variable(as_int(0)), Variable(as_int(0)), Variable(threshold)
    with repeat_while(lambda: (index.value < count) & (kept.value < limit)):
        x1, y1, x2, y2 = (boxes[index.value * 4 + side] for side in range(4))
        area = (x2 - x1 + extent) * (y2 - y1 + extent)
        clashes = Variable(zeros())
        for lanes in vectors(kept.value):
            across = minimum(x2s[lanes], x2) - maximum(x1s[lanes], x1) + extent
            down = minimum(y2s[lanes], y2) - maximum(y1s[lanes], y1) + extent
            shared = maximum(across, 0) * maximum(down, 0)
            clash = (shared > 0) & (shared > (areas[lanes] + area - shared) * bar.value)
            clashes.value = select(
                clash & (1 if lanes.mask is None else lanes.mask), 1, clashes.value
            )
        with when(lane_sum(clashes.value) == 0):
            for plane, value in zip(
                (x1s, y1s, x2s, y2s, areas), (x1, y1, x2, y2, area), strict=True
            ):
                plane[kept.value] = value
            kept.value += 1
            result[kept.value] = index.value
            bar.value = select(bar.value > 0.5, bar.value * eta, bar.value)
        index.value += 1
    result[0] = kept.value
