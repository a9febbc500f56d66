"""The `cpu` backend: SIMD kernels on all the cores that the process may use.

passes/      give each value of a segment a layout and a buffer, once for any sizes
operations/  for each kind of op, the program that it needs at the present sizes
programs/    which kernels to launch on which pieces
kernels/     what one task does; `jit/` compiles and runs them
binding      all of a segment's programs as one list of stages
executable   finds the slots' addresses, and runs those stages in one call
"""

from recaffe.backends.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
