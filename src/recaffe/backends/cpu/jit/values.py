"""The symbolic values of a kernel: integers, floats, conditions and pointers.

Integers and floats are scalars or vectors. Where the two meet, the scalar is repeated in every
lane, and Python's own numbers mix with both.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

if TYPE_CHECKING:
    from recaffe.backends.cpu.jit.target import Target


class Trace:
    """The function being traced. The compiler's lock lets only one be traced at a time."""

    ir: ClassVar[Any]
    builder: ClassVar[Any]
    target: ClassVar[Target]


def width() -> int:
    """The lanes of a vector."""
    return Trace.target.width


def integer_type(bits: int) -> Any:
    return Trace.ir.IntType(bits)


def vector_type(element: Any) -> Any:
    return Trace.ir.VectorType(element, width())


def intrinsic(name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's built-in functions on raw values."""
    module = Trace.builder.module
    signature = Trace.ir.FunctionType(result, [argument.type for argument in arguments])
    function = module.globals.get(name) or Trace.ir.Function(module, signature, name)
    return Trace.builder.call(function, arguments)


class Value:
    def __init__(self, raw: Any) -> None:
        self.raw = raw

    @property
    def is_vector(self) -> bool:
        return isinstance(self.raw.type, Trace.ir.VectorType)

    def splat(self) -> Self:
        """This value in every lane."""
        if self.is_vector:
            return self
        empty = vector_type(self.raw.type)(None)
        first = Trace.builder.insert_element(empty, self.raw, integer_type(32)(0))
        every = vector_type(integer_type(32))(None)
        return type(self)(Trace.builder.shuffle_vector(first, empty, every))

    def like(self, other: Any) -> Self:
        """`other`, which may be a Python number, as a value of this kind."""
        if isinstance(other, Value):
            return other  # type: ignore[return-value]
        element = self.raw.type.element if self.is_vector else self.raw.type
        return type(self)(element(other))

    def paired(self, other: Any) -> tuple[Any, Any]:
        """The raw forms of two operands, both vectors if either is."""
        other = self.like(other)
        if self.is_vector or other.is_vector:
            return self.splat().raw, other.splat().raw
        return self.raw, other.raw

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time: use `when` or `select`")


def _operator(instruction: str, swapped: bool = False) -> Any:
    def apply(self: Value, other: Any) -> Value:
        a, b = self.paired(other)
        return type(self)(getattr(Trace.builder, instruction)(*((b, a) if swapped else (a, b))))

    return apply


def _comparison(instruction: str, relation: str) -> Any:
    def compare(self: Value, other: Any) -> Condition:
        return Condition(getattr(Trace.builder, instruction)(relation, *self.paired(other)))

    return compare


class Condition(Value):
    __and__, __or__ = _operator("and_"), _operator("or_")

    def __invert__(self) -> Condition:
        return Condition(Trace.builder.xor(*self.paired(1)))


class Int(Value):
    """64 bits as a scalar and 32 in a vector's lanes. `//` and `%` are for non-negative values."""

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __floordiv__, __rfloordiv__ = _operator("udiv"), _operator("udiv", True)
    __mod__ = _operator("urem")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__ = _comparison("icmp_signed", "<"), _comparison("icmp_signed", "<=")
    __gt__, __ge__ = _comparison("icmp_signed", ">"), _comparison("icmp_signed", ">=")
    __eq__, __ne__ = _comparison("icmp_signed", "=="), _comparison("icmp_signed", "!=")

    def splat(self) -> Self:
        if self.is_vector or self.raw.type.width == 32:
            return super().splat()
        return type(self)(Trace.builder.trunc(self.raw, integer_type(32))).splat()

    def to_float(self) -> Float:
        return Float(Trace.builder.sitofp(self.raw, _shaped(Trace.ir.FloatType(), self)))

    def as_float(self) -> Float:
        """The float that has these low 32 bits."""
        bits = self.raw if self.is_vector else Trace.builder.trunc(self.raw, integer_type(32))
        return Float(Trace.builder.bitcast(bits, _shaped(Trace.ir.FloatType(), self)))


class Float(Value):
    """32 bits. A comparison with NaN is false."""

    __add__, __radd__ = _operator("fadd"), _operator("fadd", True)
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", True)
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul", True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", True)
    __lt__, __le__ = _comparison("fcmp_ordered", "<"), _comparison("fcmp_ordered", "<=")
    __gt__, __ge__ = _comparison("fcmp_ordered", ">"), _comparison("fcmp_ordered", ">=")
    __eq__ = _comparison("fcmp_ordered", "==")

    def __neg__(self) -> Float:
        return Float(Trace.builder.fneg(self.raw))

    def to_int(self) -> Int:
        """Rounded toward zero. It must fit."""
        kind = vector_type(integer_type(32)) if self.is_vector else integer_type(64)
        return Int(Trace.builder.fptosi(self.raw, kind))

    def as_int(self) -> Int:
        """The bits of each lane."""
        return Int(Trace.builder.bitcast(self.splat().raw, vector_type(integer_type(32))))


def _shaped(element: Any, like: Value) -> Any:
    return vector_type(element) if like.is_vector else element


def as_int(value: Any) -> Int:
    return value if isinstance(value, Int) else Int(integer_type(64)(value))


def as_float(value: Any) -> Float:
    return value if isinstance(value, Float) else Float(Trace.ir.FloatType()(value))


class Lanes(NamedTuple):
    """One vector's worth of an array: where it starts and, at the end, which lanes exist."""

    start: Any
    mask: Condition | None = None


class Pointer(Value):
    """`p[i]` is an element, and `p + i` points to it. `p != 0` tells whether there is an array."""

    @staticmethod
    def element() -> Any:
        raise NotImplementedError

    @classmethod
    def at(cls, address: Int) -> Self:
        return cls(Trace.builder.inttoptr(address.raw, Trace.ir.PointerType()))

    def __add__(self, offset: Any) -> Self:
        indices = [as_int(offset).raw]
        return type(self)(Trace.builder.gep(self.raw, indices, source_etype=self.element()))

    def __ne__(self, zero: object) -> Condition:  # type: ignore[override]
        return self.address() != zero

    def address(self) -> Int:
        return Int(Trace.builder.ptrtoint(self.raw, integer_type(64)))

    def _load(self, index: Any, kind: Any) -> Any:
        return Trace.builder.load((self + index).raw, typ=kind, align=4)

    def _load_vector(self, lanes: Lanes, suffix: str) -> Any:
        kind = vector_type(self.element())
        if lanes.mask is None:
            return self._load(lanes.start, kind)
        place = (self + lanes.start).raw, integer_type(32)(4), lanes.mask.raw
        return intrinsic(f"llvm.masked.load.v{width()}{suffix}.p0", kind, *place, kind(None))

    def _store_vector(self, lanes: Lanes, vector: Any, suffix: str) -> None:
        address = (self + lanes.start).raw
        if lanes.mask is None:
            Trace.builder.store(vector, address, align=4)
        else:
            name, nothing = f"llvm.masked.store.v{width()}{suffix}.p0", Trace.ir.VoidType()
            intrinsic(name, nothing, vector, address, integer_type(32)(4), lanes.mask.raw)


class Floats(Pointer):
    """Indexed by a number it gives a scalar, and by `Lanes` a vector."""

    @staticmethod
    def element() -> Any:
        return Trace.ir.FloatType()

    def __getitem__(self, index: Any) -> Float:
        if not isinstance(index, Lanes):
            return Float(self._load(index, self.element()))
        return Float(self._load_vector(index, "f32"))

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Lanes):
            self._store_vector(index, as_float(value).splat().raw, "f32")
        else:
            Trace.builder.store(as_float(value).raw, (self + index).raw, align=4)

    def prefetch(self, offset: Any = 0, nearest: bool = True, write: bool = False) -> None:
        """Ask for a cache line, in the first-level cache or the second. Any address will do."""
        options = [integer_type(32)(option) for option in (int(write), 3 if nearest else 2, 1)]
        intrinsic("llvm.prefetch.p0", Trace.ir.VoidType(), (self + offset).raw, *options)


class Offsets(Pointer):
    """32-bit integers."""

    @staticmethod
    def element() -> Any:
        return integer_type(32)

    def __getitem__(self, index: Any) -> Int:
        return Int(Trace.builder.sext(self._load(index, self.element()), integer_type(64)))

    def __setitem__(self, index: Any, value: Int) -> None:
        if isinstance(index, Lanes):
            self._store_vector(index, value.splat().raw, "i32")
        else:
            narrow = Trace.builder.trunc(value.raw, self.element())
            Trace.builder.store(narrow, (self + index).raw, align=4)

    def vector(self, lanes: Lanes) -> Int:
        return Int(self._load_vector(lanes, "i32"))


class Words(Pointer):
    """64-bit integers."""

    @staticmethod
    def element() -> Any:
        return integer_type(64)

    def __getitem__(self, index: Any) -> Int:
        return Int(self._load(index, self.element()))

    def __setitem__(self, index: Any, value: Any) -> None:
        Trace.builder.store(as_int(value).raw, (self + index).raw)

    def row(self, index: Any, length: int) -> list[Int]:
        """One row of a table that has `length` columns."""
        return [self[index * length + column] for column in range(length)]


class Row(Words):
    """As a kernel's argument: the operands of the run themselves, from one of them on."""
