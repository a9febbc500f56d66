"""The `cpu` backend: SIMD kernels on all the cores that the process may use.

An operation goes through three places. Its method in `operations/` finds the tensors' addresses.
A function in `programs/` has worked out, once for these shapes, which kernels to launch on which
pieces. The kernels themselves are in `kernels/`, and `jit/` compiles and runs them.
"""

from recaffe.backends.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
