"""Dot products of the narrow numbers within each 32-bit lane, and which of them a CPU has.

These instructions are outside the levels of `target.py`. A kernel takes a `Dot` at compile time,
and its function alone is compiled with the feature.
"""

import ctypes
import functools
import os
import sys
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import fma
from recaffe.backends.cpu.jit.narrow import Packed
from recaffe.backends.cpu.jit.target import Target, host_target
from recaffe.backends.cpu.jit.values import Int, Trace, integer_type, intrinsic, width

#: The factors: two int16 by two; four uint8 by four int8; four int8 by four; two bfloat16 by two.
SHORTS, BYTES, SIGNED_BYTES, BFLOATS = "shorts", "bytes", "signed bytes", "bfloats"
#: As `BYTES`, but each pair's sum is clipped to 16 bits on the way. See `kernels/saturation.py`.
PAIRS = "saturating bytes"


class Dot(NamedTuple):
    """Without an `instruction`, it is spelled out in plain arithmetic."""

    factors: str
    instruction: str = ""
    feature: str = ""

    @property
    def itemsize(self) -> int:
        return 2 if self.factors in (SHORTS, BFLOATS) else 1

    def enable(self) -> None:
        """Let the function that is being traced use the feature."""
        if self.feature:
            set.add(Trace.builder.function.attributes, f'"target-features"="+{self.feature}"')

    def add(self, sums: Any, a: Int, b: Int) -> Any:
        """`sums`, a `Float` for bfloats and else an `Int`, plus each lane's products."""
        self.enable()
        if self.factors == PAIRS:
            shorts = INSTRUCTIONS["x86", width()][0] if self.instruction else Dot(SHORTS)
            return shorts.add(sums, self.pair_sums(a, b), Packed.repeated(1, 16, 2 * width()))
        if not self.instruction:
            return _spelled_out(self.factors, sums, a, b)
        raws = [_as_factors(each, self) for each in (a, b)]
        name, kind = f"llvm.{self.instruction}", sums.raw.type
        if self.factors == SHORTS:
            return sums + Int(intrinsic(name, kind, *raws))
        return type(sums)(intrinsic(name, kind, sums.raw, *raws))

    def pair_sums(self, a: Int, b: Int) -> Packed:
        """The first half of a product of `PAIRS`, as shorts."""
        x, y, count = Packed(a.raw).split(8), Packed(b.raw).split(8), 2 * width()
        kind = Trace.ir.VectorType(integer_type(16), count)
        if self.instruction:
            return Packed(intrinsic(f"llvm.{self.instruction}", kind, x.raw, y.raw))
        products = x.extended(16) * y.extended(16, signed=True)
        halves = (products.picked(range(first, 2 * count, 2)).raw for first in (0, 1))
        return Packed(intrinsic(f"llvm.sadd.sat.v{count}i16", kind, *halves))


def _as_factors(lanes: Int, dot: Dot) -> Any:
    element = integer_type(8 * dot.itemsize)
    if dot.factors == BYTES:
        return lanes.raw  # LLVM 20 takes whole lanes here, and later ones still accept that.
    if dot.factors == BFLOATS:
        element = bfloat_type()
    return Trace.builder.bitcast(
        lanes.raw, Trace.ir.VectorType(element, 4 // dot.itemsize * width())
    )


@functools.cache
def bfloat_type() -> Any:
    """llvmlite has none."""
    return type("BFloatType", (Trace.ir.Type,), {"_to_string": lambda _: "bfloat"})()


def _spelled_out(factors: str, sums: Any, a: Int, b: Int) -> Any:
    if factors == BFLOATS:
        sums = fma((a & -0x10000).as_float(), (b & -0x10000).as_float(), sums)
        return fma((a << 16).as_float(), (b << 16).as_float(), sums)
    builder, vector, count = Trace.builder, Trace.ir.VectorType, 2 if factors == SHORTS else 4
    narrow, wide = (vector(integer_type(bits), count * width()) for bits in (32 // count, 32))
    extend = builder.zext if factors == BYTES else builder.sext
    products = builder.mul(
        extend(builder.bitcast(a.raw, narrow), wide),
        builder.sext(builder.bitcast(b.raw, narrow), wide),
    )
    for member in range(count):
        picks = vector(integer_type(32), width())(list(range(member, count * width(), count)))
        sums += Int(builder.shuffle_vector(products, products, picks))
    return sums


#: By family and lanes.
INSTRUCTIONS = {
    ("x86", 4): [Dot(SHORTS, "x86.sse2.pmadd.wd"), Dot(PAIRS, "x86.ssse3.pmadd.ub.sw.128")],
    ("x86", 8): [
        Dot(SHORTS, "x86.avx2.pmadd.wd"),
        Dot(PAIRS, "x86.avx2.pmadd.ub.sw"),
        Dot(BYTES, "x86.avx512.vpdpbusd.256", "avxvnni"),
    ],
    ("x86", 16): [
        Dot(SHORTS, "x86.avx512.pmaddw.d.512"),
        Dot(PAIRS, "x86.avx512.pmaddubs.w.512"),
        Dot(BYTES, "x86.avx512.vpdpbusd.512", "avx512vnni"),
        Dot(BFLOATS, "x86.avx512bf16.dpbf16ps.512", "avx512bf16"),
    ],
    ("arm", 4): [
        Dot(SIGNED_BYTES, "aarch64.neon.sdot.v4i32.v16i8", "dotprod"),
        Dot(BFLOATS, "aarch64.neon.bfdot.v4f32.v8bf16", "bf16"),
    ],
}


class Dots(NamedTuple):
    """The best of each kind. For `bytes` that may be one of shorts."""

    bytes: Dot
    shorts: Dot
    bfloats: Dot


def dots_for(target: Target) -> Dots:
    """Those that this CPU can run. `CAFFE_MAX_ISA` below `avx512` leaves out every extension."""
    host, found = host_target(), {}
    if target.cpu == host.cpu and target.width <= host.width:
        family = "x86" if host.cpu.startswith("x86-64-v") else "arm" if _is_arm(host) else ""
        is_held = os.environ.get("CAFFE_MAX_ISA", "").strip().lower() in ("sse4", "avx2")
        for dot in INSTRUCTIONS.get((family, target.width), ()):
            if not dot.feature or (not is_held and dot.feature in _features()):
                found[dot.factors] = dot
    shorts = found.get(SHORTS, Dot(SHORTS))
    best = found.get(BYTES) or found.get(SIGNED_BYTES) or found.get(PAIRS) or shorts
    return Dots(best, shorts, found.get(BFLOATS, Dot(BFLOATS)))


def _is_arm(target: Target) -> bool:
    return target.triple.startswith(("aarch64", "arm64"))


@functools.cache
def _features() -> frozenset[str]:
    """The extensions that are worth using. LLVM does not ask an ARM system about these."""
    import llvmlite.binding as llvm

    if not _is_arm(host_target()):
        found = dict(llvm.get_host_cpu_features())
        # Intel's cores, unlike AMD's with their SSE4a, do no more with it than with float32.
        found["avx512bf16"] = found.get("avx512bf16") and found.get("sse4a")
    elif sys.platform == "win32":
        found = {"dotprod": ctypes.windll.kernel32.IsProcessorFeaturePresent(43)}
    elif sys.platform == "darwin":
        found = {"dotprod": _sysctl("FEAT_DotProd"), "bf16": _sysctl("FEAT_BF16")}
    elif sys.platform == "linux":
        capabilities = ctypes.CDLL(None).getauxval
        first, second = (capabilities(ctypes.c_ulong(number)) for number in (16, 26))
        found = {"dotprod": first >> 20 & 1, "bf16": second >> 14 & 1}
    else:
        found = {}
    return frozenset(name for name, present in found.items() if present)


def _sysctl(name: str) -> int:
    answer, size = ctypes.c_int(0), ctypes.c_size_t(4)
    key, none = f"hw.optional.arm.{name}".encode(), ctypes.c_size_t(0)
    ctypes.CDLL(None).sysctlbyname(key, ctypes.byref(answer), ctypes.byref(size), None, none)
    return answer.value
