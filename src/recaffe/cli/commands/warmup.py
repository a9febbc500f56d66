"""Compile every CPU kernel into the cache, so that no later run has to.

Run it while building a container image. The cache serves any host with the same instruction set
and the same versions of recaffe and llvmlite. It lies in CAFFE_CACHE_DIR, or else in
~/.cache/recaffe, and may be read-only afterwards.
"""

from recaffe import log
from recaffe.cli import Flag, Namespace
from recaffe.errors import Error

EXAMPLE = "caffe warmup"
FLAGS = [Flag("all_levels", "on x86-64, also compile for AVX2 and AVX-512 hosts", default=False)]


def run(args: Namespace) -> None:
    from recaffe.backends.cpu.jit import cache
    from recaffe.backends.cpu.jit.compiler import ensure_cached
    from recaffe.backends.cpu.jit.target import host_target, related_targets
    from recaffe.backends.cpu.warmup import every_function

    for target in related_targets() if args.all_levels else [host_target()]:
        functions = every_function()
        for name, body in functions.items():
            if not ensure_cached(name, body, target):
                raise Error(
                    f"cannot write to the kernel cache {cache.folder(target)}. Set "
                    "CAFFE_CACHE_DIR to a folder that can be written to."
                )
        log.info(f"{len(functions)} kernels for {target.cpu} are in {cache.folder(target)}")
