"""One step of an LSTM, without its product. An array that a step does not have is null."""

from collections.abc import Iterator
from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    loop,
    select,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.backends.cpu.kernels.strided import share

_sigmoid, _tanh = FUNCTIONS["sigmoid"], FUNCTIONS["tanh"]


class Step(NamedTuple):
    tasks: Int
    streams: Int
    size: Int
    #: Whether the state before counts as 0 where `cont` is 0.
    forgets: Int
    cont: Floats

    def units(self, task: Int) -> Iterator[tuple[Int, Lanes, list[Lanes]]]:
        """A stream, where some of its units are in a state, and where they are in each gate."""
        for stream in loop(*share(task, self.tasks, self.streams)):
            for start, mask in vectors(self.size):
                gates = [Lanes((4 * stream + gate) * self.size + start, mask) for gate in range(4)]
                yield stream, Lanes(stream * self.size + start, mask), gates

    def before(self, state: Floats, stream: Int, unit: Lanes) -> Float:
        return select((self.forgets != 0) & (self.cont[stream] == 0), 0, state[unit])


def _or_zeros(array: Floats, lanes: Lanes) -> Float:
    value = Variable(zeros())
    with when(array != 0):
        value.value = array[lanes]
    return value.value


@kernel()
def lstm_start(task: Int, s: Step, h: Floats, fed: Floats) -> None:
    for stream, unit, _ in s.units(task):
        fed[unit] = s.before(h, stream, unit) * s.cont[stream]


@kernel()
def lstm_step(
    task: Int,
    s: Step,
    x: Floats,
    product: Floats,
    c: Floats,
    gates: Floats,
    cell: Floats,
    y: Floats,
    fed: Floats,
) -> None:
    """`product` may be `gates`. `fed` is the next step's, whose `cont` follows this one's."""
    for stream, unit, places in s.units(task):
        *switches, candidate = (x[place] + _or_zeros(product, place) for place in places)
        i, f, o, g = *map(_sigmoid, switches), _tanh(candidate)
        for place, gate in zip(places, (i, f, o, g), strict=True):
            gates[place] = gate
        cell[unit] = new = f * s.cont[stream] * s.before(c, stream, unit) + i * g
        y[unit] = h = o * _tanh(new)
        with when(fed != 0):
            fed[unit] = h * s.cont[s.streams + stream]


@kernel()
def lstm_step_gradient(
    task: Int,
    s: Step,
    gates: Floats,
    c: Floats,
    cell: Floats,
    dy: Floats,
    dfed: Floats,
    dlater: Floats,
    dx: Floats,
    dc: Floats,
) -> None:
    """`dfed` and `dlater` are the gradients of what the next step took. `dlater` may be `dc`."""
    for stream, unit, places in s.units(task):
        i, f, o, g = (gates[place] for place in places)
        cont, squashed, dh = s.cont[stream], _tanh(cell[unit]), Variable(dy[unit])
        with when(dfed != 0):
            dh.value += dfed[unit] * s.cont[s.streams + stream]
        dcell = _or_zeros(dlater, unit) + dh.value * o * (1 - squashed * squashed)
        dc[unit] = dprevious = dcell * cont * f
        slopes = (
            dcell * g * i * (1 - i),
            dprevious * s.before(c, stream, unit) * (1 - f * cont),
            dh.value * squashed * o * (1 - o),
            dcell * i * (1 - g * g),
        )
        for place, slope in zip(places, slopes, strict=True):
            dx[place] = slope
