"""Copies between strided arrays. A task works out its share from a few numbers, without tables."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import Variable, either, first_lanes, loop, minimum
from recaffe.backends.cpu.jit.shuffles import shuffle
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Trace, Words, as_int, width
from recaffe.backends.cpu.kernels.moves import transpose_block

#: The numbers of groups that `interleave` is compiled for.
INTERLEAVED = (2, 3, 4)


def share(task: Int, tasks: Int, count: Any) -> tuple[Int, Int]:
    """Where a task's even share of `count` things begins and ends."""
    return task * count // tasks, (task + 1) * count // tasks


def overlapping(length: Int) -> Iterator[Lanes]:
    """Cover a row with vectors, the last of which overlaps the one before if there is any.

    A masked store is slow without AVX-512. The body must give the same when it is done twice.
    """
    for is_long in either(length >= width()):
        if is_long:
            for start in loop(0, length - width(), width()):
                yield Lanes(start)
        yield Lanes(length - width()) if is_long else Lanes(0, first_lanes(length))


def places(length: Int) -> Iterator[Any]:
    """The same, but a very short row is covered by single indices."""
    for is_tiny in either(length < 4):
        yield from loop(length) if is_tiny else overlapping(length)


class Tiles(NamedTuple):
    """Matrices of `rows` by `columns`, cut into `total` tiles of `tall` by `wide`."""

    tasks: Int
    total: Int
    #: For each of `rank` further axes, innermost first: its size, and its strides in x and y.
    outer: Words
    rank: Int
    rows: Int
    tall: Int
    x_stride: Int
    y_stride: Int
    columns: Int
    wide: Int
    x_step: Int
    y_step: Int

    def of(self, task: Int, x: Floats, y: Floats) -> Iterator[tuple[Floats, Floats, Int, Int]]:
        """For each tile of the task: its corners in x and y, and its rows and columns."""
        down, across = (self.rows - 1) // self.tall + 1, (self.columns - 1) // self.wide + 1
        for tile in loop(*share(task, self.tasks, self.total)):
            column, row = tile % across * self.wide, tile // across % down * self.tall
            rest = Variable(tile // across // down)
            source = Variable(row * self.x_stride + column * self.x_step)
            target = Variable(row * self.y_stride + column * self.y_step)
            for axis in loop(self.rank):
                size, x_stride, y_stride = self.outer.row(axis, 3)
                source.value += rest.value % size * x_stride
                target.value += rest.value % size * y_stride
                rest.value //= size
            sizes = minimum(self.rows - row, self.tall), minimum(self.columns - column, self.wide)
            yield x + source.value, y + target.value, *sizes


@kernel()
def copy_runs(task: Int, tiles: Tiles, x: Floats, y: Floats) -> None:
    """Both steps are 1."""
    for source, target, rows, columns in tiles.of(task, x, y):
        for size in _widest(columns, width()):
            for row in loop(rows):
                old, new = source + row * tiles.x_stride, target + row * tiles.y_stride
                for start in loop(0, columns - size, size):
                    _move(old + start, new + start, size)
                _move(old + (columns - size), new + (columns - size), size)


def _widest(length: Int, size: int) -> Iterator[int]:
    """Trace the body for each width of vector, to run with the widest that `length` can fill."""
    if size == 1:
        yield 1
        return
    for fits in either(length >= size):
        yield from [size] if fits else _widest(length, size // 2)


def _move(x: Floats, y: Floats, size: int) -> None:
    kind = Trace.ir.VectorType(Floats.element(), size)
    Trace.builder.store(Trace.builder.load(x.raw, typ=kind, align=4), y.raw, align=4)


@kernel()
def copy_squares(task: Int, tiles: Tiles, x: Floats, y: Floats) -> None:
    """A transposition: x's step and y's stride are 1."""
    for source, target, rows, columns in tiles.of(task, x, y):
        transpose_block(source, tiles.x_stride, target, tiles.y_step, rows, columns)


@kernel()
def copy_elements(task: Int, tiles: Tiles, x: Floats, y: Floats) -> None:
    for source, target, rows, columns in tiles.of(task, x, y):
        for row in loop(rows):
            old, new = source + row * tiles.x_stride, target + row * tiles.y_stride
            for column in loop(columns):
                new[column * tiles.y_step] = old[column * tiles.x_step]


class Sources(NamedTuple):
    """An array for each group, and the distances between its rows."""

    x0: Floats
    x1: Floats
    x2: Floats
    x3: Floats
    stride0: Int
    stride1: Int
    stride2: Int
    stride3: Int


@kernel(groups=INTERLEAVED)
def interleave(
    task: Int, tasks: Int, rows: Int, length: Int, xs: Sources, y: Floats, step: Int, *, groups: int
) -> None:
    """y[row, j * groups + i] = xs[i][row, j], for j below `length`. Rows of y are `step` apart."""
    for row in loop(*share(task, tasks, rows)):
        pairs: Any = zip(xs[:groups], xs[4:], strict=False)
        sources, target = [x + row * stride for x, stride in pairs], y + row * step
        for place in places(length):
            loaded = [source[place] for source in sources]
            if not isinstance(place, Lanes):
                for group, value in enumerate(loaded):
                    target[place * groups + group] = value
                continue
            for index in range(groups):
                start = as_int(place.start) * groups + index * width()
                mask = None if place.mask is None else first_lanes(length * groups - start)
                target[Lanes(start, mask)] = _interleaved(loaded, index)


def _interleaved(vectors: list[Float], index: int) -> Float:
    """Vector number `index` of those that hold the lanes of `vectors` in turn."""
    size, result = width(), vectors[0]
    origins = [divmod(index * size + lane, len(vectors)) for lane in range(size)]
    held = [old for old, _ in origins]
    for group, vector in enumerate(vectors[1:], 1):
        picks = [
            size + old if own == group else kept
            for (old, own), kept in zip(origins, held, strict=True)
        ]
        result, held = shuffle(result, vector, picks), list(range(size))
    return result
