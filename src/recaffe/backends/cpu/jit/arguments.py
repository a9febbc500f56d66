"""How arguments reach a kernel.

Each is three words, which stand for `operands[slot] + constant + per_worker * worker`. A pointer's
constant counts floats, `per_worker` is 0 or 1, and `worker` is the address of the scratch memory
that the thread has to itself. So a program can fix everything about a launch but the addresses.
"""

import array
import functools
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.values import Float, Int, Pointer, Row, Value, Words

_NULL = (0, 0, 0)


class Ref(NamedTuple):
    """An operand. If it is an address, `ref.at(n)` is n floats further on."""

    slot: int
    offset: int = 0
    per_worker: int = 0

    def at(self, offset: int) -> "Ref":
        return tuple.__new__(Ref, (self[0], self[1] + int(offset), self[2]))


def float_bits(value: float) -> int:
    """A float as an operand."""
    try:
        return int.from_bytes(struct.pack("<f", value), "little")
    except OverflowError:
        return float_bits(value * float("inf"))


@functools.lru_cache(1024)
def word_format(count: int) -> struct.Struct:
    return struct.Struct(f"{count}q")


def word_array(words: Sequence[int]) -> array.array:
    """As `array.array("q", words)`, which takes longer over each."""
    return array.array("q", word_format(len(words)).pack(*words))


def picker(keys: Sequence[Any]) -> Callable[[Any], tuple]:
    """As `operator.itemgetter`, but giving a tuple for any number of keys."""
    if len(keys) > 1:
        return operator.itemgetter(*keys)
    return (lambda items: (items[keys[0]],)) if keys else lambda items: ()


class Packer:
    """The order of one kernel's arguments: numbers first, so that one C call can pack them."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        plain = {name: kind for name, kind in parameters.items() if issubclass(kind, Value)}
        groups = {None: plain} | {
            name: kind.__annotations__ for name, kind in parameters.items() if name not in plain
        }
        numbers: list[tuple[str | None, str, type]] = []
        pointers: list[tuple[str | None, str, type]] = []
        self._pickers = []
        for group, fields in groups.items():
            own_pointers = [name for name, kind in fields.items() if issubclass(kind, Pointer)]
            own_numbers = [name for name in fields if name not in own_pointers]
            numbers += [(group, name, fields[name]) for name in own_numbers]
            pointers += [(group, name, fields[name]) for name in own_pointers]
            self._pickers.append((group, picker(own_numbers), picker(own_pointers)))
        self._order = [(group, name) for group, name, _ in numbers + pointers]
        self._number_kinds = [kind for *_, kind in numbers]
        self._pointer_kinds = [kind for *_, kind in pointers]
        forms = ("8xf12x" if kind is Float else "8xq8x" for kind in self._number_kinds)
        self._pack_plain = struct.Struct(f"<{''.join(forms)}{3 * len(pointers)}q").pack
        self._pack_words = struct.Struct(f"<{3 * len(self._order)}q").pack

    def pack(self, arguments: Mapping[str, Any], upload: Callable[[type, Any], int]) -> bytes:
        """`upload` gives the address of a table, which must be a multiple of 4."""
        numbers: tuple = ()
        pointers: tuple = ()
        for group, pick_numbers, pick_pointers in self._pickers:
            fields = arguments if group is None else arguments[group]
            numbers += pick_numbers(fields)
            pointers += pick_pointers(fields)
        words: list[int] = []
        for value in pointers:
            if value is None:
                words += _NULL
            elif type(value) is Ref:
                words += value
            else:
                words += 0, upload(self._pointer_kinds[len(words) // 3], value) >> 2, 0
        try:
            return self._pack_plain(*[0 if each is None else each for each in numbers], *words)
        except (struct.error, OverflowError):  # One is an operand, or needs rounding.
            triples = map(_as_words, numbers, self._number_kinds)
            return self._pack_words(*[word for triple in triples for word in triple], *words)

    def unpack(self, arguments: Int, operands: Int, worker: Int) -> list[Any]:
        """While tracing: the value of each parameter."""
        words, table = Words.at(arguments), Words.at(operands)

        def read(group: str | None, name: str, kind: Any) -> Any:
            if not issubclass(kind, Value):
                return kind(*(read(name, *field) for field in kind.__annotations__.items()))
            slot, constant, per_worker = words.row(self._order.index((group, name)), len(_NULL))
            if kind is Row:
                return Row((table + slot).raw)
            if issubclass(kind, Pointer):
                return kind.at(table[slot] + constant * 4 + per_worker * worker)
            word = table[slot] + constant
            return word.as_float() if kind is Float else word

        return [read(None, name, kind) for name, kind in self._parameters.items()]


def _as_words(value: Any, kind: type) -> tuple[int, int, int]:
    if value is None:
        return _NULL
    if type(value) is Ref:
        return value.slot, 4 * value.offset, 0
    return 0, float_bits(value) if kind is Float else int(value), 0
