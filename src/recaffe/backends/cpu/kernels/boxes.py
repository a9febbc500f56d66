"""A detector's boxes: the priors, and the choice of detections among them."""

from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.approximations import full_exp
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    copy_floats,
    fma,
    lane_bits,
    lane_numbers,
    loop,
    maximum,
    minimum,
    repeat_while,
    select,
    set_bits,
    vectors,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.shuffles import across_lanes
from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Lanes,
    Offsets,
    Words,
    as_float,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.strided import share
from recaffe.schedule.attributes import CENTRE_SIZE, CORNER_SIZE

#: A row of detections is: image, class, score, x1, y1, x2, y2.
ROW = 7
_LOW_BITS = 0x7FFFFFFF


class Grid(NamedTuple):
    """As `attributes.PriorGrid`. A cell has `length` numbers, clipped to `low` and `high`."""

    cell: Floats
    length: Int
    columns: Int
    rows: Int
    step_x: Float
    step_y: Float
    image_x: Float
    image_y: Float
    low: Float
    high: Float


def _sum_over(a: Float, b: Float, divisor: Float) -> Float:
    """(a + b) / divisor with one rounding, as SSD gets by computing it in float64."""
    total = a + b
    from_b = total - a
    lost = (a - (total - from_b)) + (b - from_b)
    quotient = total / divisor
    return quotient + (fma(-quotient, divisor, total) + lost) / divisor


@kernel()
def prior_boxes(task: Int, tasks: Int, g: Grid, boxes: Floats, variances: Floats) -> None:
    is_x = (lane_numbers() & 1) == 0
    steps, image = select(is_x, g.step_x, g.step_y), select(is_x, g.image_x, g.image_y)
    for row in loop(*share(task, tasks, g.rows)):
        for lanes in vectors(g.length):
            centres, corners, spreads = ((g.cell + part * g.length)[lanes] for part in range(3))
            for column in loop(g.columns):
                cell = select(is_x, column.to_float(), row.to_float())
                place = Lanes((row * g.columns + column) * g.length + lanes.start, lanes.mask)
                box = _sum_over((cell + centres) * steps, corners, image)
                boxes[place], variances[place] = minimum(maximum(box, g.low), g.high), spreads


class _Heap:
    """Words, the largest of which is taken first."""

    def __init__(self, words: Words) -> None:
        self.words, self.size = words, Variable(as_int(0))

    def append(self, word: Int) -> None:
        self.words[self.size.value] = word
        self.size.value += 1

    def arrange(self) -> None:
        """To be called between the last `append` and the first `take`."""
        parents = self.size.value // 2
        for index in loop(parents):
            self._sink(parents - 1 - index, self.words[parents - 1 - index])

    def take(self) -> Int:
        largest = self.words[0]
        self.size.value -= 1
        self._sink(as_int(0), self.words[self.size.value])
        return largest

    def _sink(self, start: Int, word: Int) -> None:
        words, size = self.words, self.size.value
        place, child = Variable(start), Variable(2 * start + 1)
        with repeat_while(lambda: child.value < size):
            left, right = child.value, minimum(child.value + 1, size - 1)
            larger = select(words[right] > words[left], right, left)
            sinks = words[larger] > word
            words[place.value] = words[larger]
            place.value = select(sinks, larger, place.value)
            child.value = select(sinks, 2 * larger + 1, size)
        words[place.value] = word


class Search(NamedTuple):
    """As `attributes.Detection`, with numbers for what may be `None` there."""

    priors: Int
    classes: Int
    background: Int
    boxes_per_prior: Int
    coding: Int
    has_variances: Int
    extent: Float
    low: Float
    high_x: Float
    high_y: Float
    has_min_size: Int
    min_size: Float
    threshold: Float
    top_k: Int
    overlap: Float
    eta: Float
    by_score: Int
    #: The most boxes that a class can keep, and that an image can.
    class_room: Int
    room: Int

    def candidates(self, scores: Floats, floors: Floats, ranks: Words, heap: _Heap) -> None:
        """Each is a word that orders them by falling score, then by class, then by prior.

        `floors` and `ranks` are for a vector that begins at any class.
        """
        for lane in loop(self.classes + width()):
            label = lane % self.classes
            floors[lane] = select(label == self.background, as_float(float("inf")), self.threshold)
            ranks[lane] = label * self.priors + lane // self.classes
        prior, phase = Variable(as_int(0)), Variable(as_int(0))
        whole, rest = width() // self.classes, as_int(width()) % self.classes
        for lanes in vectors(self.priors * self.classes):
            passes = scores[lanes] > floors[Lanes(phase.value)]
            for lane in set_bits(lane_bits(passes if lanes.mask is None else passes & lanes.mask)):
                bits = Offsets(scores.raw)[lanes.start + lane]
                order = select(bits < 0, 0 - (bits & _LOW_BITS), bits)
                heap.append(order * 2**32 + _LOW_BITS - ranks[phase.value + lane] - prior.value)
            wraps = phase.value + rest >= self.classes
            prior.value += whole + select(wraps, as_int(1), 0)
            phase.value += rest - select(wraps, self.classes, 0)

    def decoded(self, offsets: Floats, prior: Floats) -> list[Float]:
        moves = [Variable(offsets[side]) for side in range(4)]
        with when(self.has_variances != 0):
            for side, move in enumerate(moves):
                move.value *= prior[4 * self.priors + side]
        box: list[Any] = [None] * 4
        for axis, high in enumerate((self.high_x, self.high_y)):
            size = prior[axis + 2] - prior[axis] + self.extent
            centre = prior[axis] + size * (moves[axis].value + 0.5)
            half = size * 0.5 * across_lanes(full_exp(moves[axis + 2].value), lambda a, b: a)
            for side, about_centre in ((axis, centre - half), (axis + 2, centre + half)):
                move = moves[side].value * select(self.coding == CORNER_SIZE, size, 1)
                corner = select(self.coding == CENTRE_SIZE, about_centre, prior[side] + move)
                box[side] = maximum(minimum(corner, high), self.low)
        return box

    def is_large(self, box: list[Float]) -> Condition:
        across, down = (box[axis + 2] - box[axis] + self.extent for axis in range(2))
        return (self.has_min_size == 0) | ((across >= self.min_size) & (down >= self.min_size))

    def survives(self, box: list[Float], planes: Floats, kept: Int, bar: Float) -> Condition:
        """Whether it overlaps none of a class's `kept` boxes too much. It is put after them."""
        (x1, y1, x2, y2), extent = box, self.extent
        area = (x2 - x1 + extent) * (y2 - y1 + extent)
        x1s, y1s, x2s, y2s, areas = (planes + plane * self.class_room for plane in range(5))
        clashes = Variable(as_int(0))
        for lanes in vectors(kept):
            across = minimum(x2s[lanes], x2) - maximum(x1s[lanes], x1) + extent
            down = minimum(y2s[lanes], y2) - maximum(y1s[lanes], y1) + extent
            shared = maximum(across, 0) * maximum(down, 0)
            clash = (shared > 0) & (shared > (areas[lanes] + area - shared) * bar)
            clashes.value |= lane_bits(clash if lanes.mask is None else clash & lanes.mask)
        for plane, value in zip((x1s, y1s, x2s, y2s, areas), (*box, area), strict=True):
            plane[kept] = value
        return clashes.value == 0


class Room(NamedTuple):
    """A task's scratch. The next task's lies `stride` floats further on."""

    stride: Int
    heap: Words
    ranks: Words
    floors: Floats
    #: For each class: the boxes seen and kept, the overlap allowed, and the kept boxes by side.
    seen: Words
    kept: Words
    bars: Floats
    planes: Floats
    rows: Floats

    def of(self, task: Int) -> "Room":
        arrays: Any = self[1:]
        moved = (type(array).at(array.address() + 4 * task * self.stride) for array in arrays)
        return Room(self.stride, *moved)


@kernel()
def detect(
    task: Int,
    tasks: Int,
    batch: Int,
    s: Search,
    rooms: Room,
    offsets: Floats,
    scores: Floats,
    priors: Floats,
    y: Floats,
    counts: Words,
) -> None:
    """`y` has `s.room` rows for each image, and `counts` says how many of them it has filled."""
    room = rooms.of(task)
    for image in loop(*share(task, tasks, batch)):
        own_offsets = offsets + image * s.priors * s.boxes_per_prior * 4
        found = _search(s, room, own_offsets, scores + image * s.priors * s.classes, priors)
        counts[image], starts, start = found, room.seen, Variable(as_int(0))
        for label in loop(s.classes):
            starts[label] = start.value
            start.value += room.kept[label]
        for index in loop(found):
            row = room.rows + index * ROW
            label = Offsets(row.raw)[0]
            target = y + (image * s.room + select(s.by_score != 0, index, starts[label])) * ROW
            starts[label] += 1
            target[0], target[1] = image.to_float(), label.to_float()
            for column in range(2, ROW):
                target[column] = row[column]


def _search(s: Search, room: Room, offsets: Floats, scores: Floats, priors: Floats) -> Int:
    """Fill `room.rows` by falling score, each with its class in front, and count them.

    The candidates of all classes are taken best first, so only those that matter are decoded.
    """
    heap = _Heap(room.heap)
    s.candidates(scores, room.floors, room.ranks, heap)
    heap.arrange()
    found, unfinished = Variable(as_int(0)), Variable(as_int(0))
    for label in loop(s.classes):
        room.seen[label], room.kept[label], room.bars[label] = 0, 0, s.overlap
        unfinished.value += select(label == s.background, as_int(0), 1)
    with repeat_while(
        lambda: (heap.size.value > 0) & (found.value < s.room) & (unfinished.value > 0)
    ):
        rank = _LOW_BITS - (heap.take() & _LOW_BITS)
        label, prior = rank // s.priors, rank % s.priors
        with when(room.seen[label] < s.top_k):
            index = prior * s.boxes_per_prior + select(s.boxes_per_prior > 1, label, 0)
            box = s.decoded(offsets + 4 * index, priors + 4 * prior)
            with when(s.is_large(box)):
                room.seen[label] += 1
                unfinished.value -= select(room.seen[label] == s.top_k, as_int(1), 0)
                planes, bar = room.planes + label * 5 * s.class_room, room.bars[label]
                with when(s.survives(box, planes, room.kept[label], bar)):
                    room.kept[label] += 1
                    room.bars[label] = select(bar > 0.5, bar * s.eta, bar)
                    row = room.rows + found.value * ROW
                    Offsets(row.raw)[0] = label
                    for column, value in enumerate((scores[prior * s.classes + label], *box), 2):
                        row[column] = value
                    found.value += 1
    return found.value


@kernel()
def join_rows(
    task: Int, batch: Int, room: Int, rows: Int, found: Floats, counts: Words, y: Floats
) -> None:
    end = Variable(as_int(0))
    for image in loop(batch):
        copy_floats(found + image * room * ROW, y + end.value, counts[image] * ROW)
        end.value += counts[image] * ROW
    zero_floats(y + end.value, rows * ROW - end.value)
