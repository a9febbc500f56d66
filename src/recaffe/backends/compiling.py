"""Whether this process can compile kernels and run them."""

import functools
import re
import sys

from recaffe.errors import warn

_OLDEST_LLVMLITE = (0, 45)


@functools.cache
def why_no_kernels() -> str | None:
    if sys.maxsize < 2**32 or sys.byteorder != "little":
        return "they need a 64-bit, little-endian Python"
    try:
        import llvmlite
        import llvmlite.binding as llvm
    except (ImportError, OSError, RuntimeError) as error:
        return f"llvmlite cannot be loaded ({str(error).strip().partition(chr(10))[0]})"
    version = tuple(map(int, re.findall(r"\d+", llvmlite.__version__)[:2]))
    if version < _OLDEST_LLVMLITE:
        return f"llvmlite {llvmlite.__version__} is older than 0.45"
    try:
        # LLVM itself goes on after such a refusal, and the first kernel then faults.
        llvm.check_jit_execution()
    except OSError:
        return (
            "the system denies this process executable memory, as SELinux and systemd's "
            "MemoryDenyWriteExecute can"
        )
    return None


@functools.cache
def has_kernels() -> bool:
    """For callers that go on in NumPy if not. The first of them gives notice."""
    if (cause := why_no_kernels()) is not None:
        warn(
            f"Compiled kernels cannot run here: {cause}. Going on with the reference backend, "
            "which is many times slower. CAFFE_BACKEND=reference does so without this notice."
        )
    return cause is None
