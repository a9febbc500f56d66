"""Holding LLVM to the way in which a kernel was written."""

from collections.abc import Sequence

from recaffe.backends.cpu.jit.values import Float, Floats, Trace

_NATIVE_WIDTHS = {"x86-64-v3": 8, "x86-64-v4": 16}


def fence(vectors: Sequence[Float]) -> None:
    """No later load is made before these are computed. It takes no instruction.

    Left to itself, LLVM makes all the loads of a step first, and spills sums to find them room.
    """
    if _NATIVE_WIDTHS.get(Trace.target.cpu) == Trace.target.width:
        raws = [vector.raw for vector in vectors]
        signature = Trace.ir.FunctionType(Trace.ir.VoidType(), [raw.type for raw in raws])
        Trace.builder.asm(signature, "", "v," * len(raws) + "~{memory}", raws, side_effect=True)


def in_register(pointer: Floats) -> Floats:
    """The same, added up once. Intel splits a multiply-add in two if its address has an index."""
    signature = Trace.ir.FunctionType(pointer.raw.type, [pointer.raw.type])
    return Floats(Trace.builder.asm(signature, "", "=r,0", [pointer.raw], side_effect=False))
