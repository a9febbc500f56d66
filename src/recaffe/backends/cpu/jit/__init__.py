"""Turning kernels written in Python into machine code, and running them on all cores.

A kernel is an ordinary function that is *traced*: it is called once with symbolic arguments, and
each operation on them emits an LLVM instruction. Python's own `for` and `if` therefore happen at
compile time (they unroll and specialise), while `loop` and `when` happen at run time.

    language        the control flow and arithmetic that kernels are written in, on `values`
    approximations  exponentials and logarithms
    shuffles        moves between the lanes of vectors
    records         named words in memory, with which one kernel calls another
    kernel          the decorator
    arguments       how numbers and addresses reach a kernel
    target          the instruction set, which fixes the vector width and the register tile
    compiler        LLVM
    cache           object code on disk, keyed by a digest of the `sources`
    program         a list of kernel launches for one op on one set of shapes
    dispatcher      the workers that run a program's tasks
    processor       the atomics and other instructions that they need
"""
