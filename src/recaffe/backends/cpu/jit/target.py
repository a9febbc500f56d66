"""The instruction set that kernels are compiled for.

It is a level such as x86-64-v3, never a CPU model, so one cache serves every host of that level.
"""

import functools
import os
from typing import NamedTuple

from recaffe.backends.compiling import why_no_kernels
from recaffe.errors import Error

_X86_LEVELS = (
    ("x86-64-v2", 4, 16, "sse3 ssse3 sse4.1 sse4.2 popcnt cx16"),
    ("x86-64-v3", 8, 16, "avx avx2 fma bmi bmi2 f16c lzcnt movbe"),
    ("x86-64-v4", 16, 32, "avx512f avx512bw avx512cd avx512dq avx512vl"),
)
_LEVEL_NAMES = ("sse4", "avx2", "avx512")


class Target(NamedTuple):
    triple: str
    cpu: str
    #: Floats in a vector.
    width: int
    registers: int

    @property
    def tile_vectors(self) -> int:
        """The vectors in one row of a product's register tile."""
        return 4 if self.registers >= 32 else 2

    @property
    def panel(self) -> int:
        """The columns of that tile, and so of the panels that weights are packed in."""
        return self.width * self.tile_vectors


@functools.cache
def host_target() -> Target:
    if (cause := why_no_kernels()) is not None:
        raise Error(f"Compiled kernels cannot run here: {cause}.")
    import llvmlite.binding as llvm

    # Not `platform.machine()`, which on Windows names the host of an emulated process.
    triple = llvm.get_process_triple()
    if not triple.startswith("x86_64"):
        return Target(triple, "generic", 4, 32)
    features = llvm.get_host_cpu_features()
    target = Target(triple, "x86-64", 4, 16)
    for cpu, width, registers, needed in _X86_LEVELS[: _allowed_levels()]:
        if not all(features.get(feature) for feature in needed.split()):
            break
        target = Target(triple, cpu, width, registers)
    return target


def _allowed_levels() -> int:
    chosen = os.environ.get("CAFFE_MAX_ISA", "").strip().lower() or _LEVEL_NAMES[-1]
    if chosen not in _LEVEL_NAMES:
        raise Error(f"CAFFE_MAX_ISA must be one of {', '.join(_LEVEL_NAMES)}, not {chosen!r}")
    return _LEVEL_NAMES.index(chosen) + 1


def related_targets() -> list[Target]:
    """The host's target, and on x86-64 those of the other levels that servers have."""
    host = host_target()
    levels = _X86_LEVELS[1:] if host.cpu.startswith("x86-64") else ()
    return list(dict.fromkeys([host, *(Target(host.triple, *level[:3]) for level in levels)]))
