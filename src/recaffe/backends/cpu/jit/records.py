"""Records: named words in memory, for tables and for the arguments of one kernel to another.

A field is loaded where it is used, so a record of any size costs a loop one register.
"""

import inspect
from typing import Any, ClassVar, Self

from recaffe.backends.cpu.jit.language import call, local_array
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Pointer, Words


class _Field:
    def __init__(self, index: int, kind: Any) -> None:
        self.index, self.kind = index, kind

    def __get__(self, record: "Record", _: type) -> Any:
        if self.kind is Float:
            return Floats((record.words + self.index).raw)[0]
        word = record.words[self.index]
        return word if self.kind is Int else self.kind.at(word)

    def __set__(self, record: "Record", value: Any) -> None:
        if self.kind is Float:
            Floats((record.words + self.index).raw)[0] = value
        else:
            is_address = isinstance(value, Pointer | Record)
            record.words[self.index] = value.address() if is_address else value


class Record:
    """A subclass annotates its fields with `Int`, `Float`, a pointer or another record."""

    names: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        fields = inspect.get_annotations(cls)
        for index, (name, kind) in enumerate(fields.items(), len(cls.names)):
            setattr(cls, name, _Field(index, kind))
        cls.names += tuple(fields)

    def __init__(self, words: Words) -> None:
        self.words = words

    @classmethod
    def at(cls, address: Int) -> Self:
        return cls(Words.at(address))

    @classmethod
    def local(cls, count: int = 1) -> Self:
        """The first of `count` records on the stack, with undefined contents."""
        return cls(local_array(Words, count * len(cls.names)))

    @classmethod
    def table_row(cls, **fields: int) -> list[int]:
        """Outside a kernel: the words of one record. Fields that are left out are 0."""
        assert fields.keys() <= set(cls.names), fields
        return [fields.get(name, 0) for name in cls.names]

    def __getitem__(self, index: Any) -> Self:
        """The record so many further on in a table."""
        return type(self)(self.words + index * len(self.names))

    def address(self) -> Int:
        return self.words.address()

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            assert name in self.names, name
            setattr(self, name, value)

    def pass_to(self, function: Int) -> None:
        """Call a kernel that takes this record's address in place of a task, and nothing else."""
        call(function, 0, 0, self.address(), 0)
