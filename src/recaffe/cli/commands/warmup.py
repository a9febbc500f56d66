"""Compile CPU kernels into the cache, so that later runs do not have to.

It compiles every fixed kernel, and the formulas of common layers. Other layers, or other
neighbours, fuse into other formulas: name the net with -model to have those compiled too.

Run it while building a container image. The cache serves any host with the same instruction set
and the same versions of recaffe and llvmlite. It lies in CAFFE_CACHE_DIR, or else in
~/.cache/recaffe, and may be read-only afterwards.
"""

from recaffe import log
from recaffe.cli import Flag, Namespace, UsageError
from recaffe.cli.options import PRECISION
from recaffe.errors import Error
from recaffe.precision import FLOAT32, INT8

EXAMPLE = "caffe warmup"
FLAGS = [
    Flag("all_levels", "on x86-64, also compile for AVX2 and AVX-512 hosts", default=False),
    Flag("model", "a net whose formulas to compile", metavar="FILE"),
    Flag("phase", "the model's phase; without it, both", choices=("TRAIN", "TEST")),
    PRECISION,
]


def run(args: Namespace) -> None:
    from recaffe.backends.cpu import CpuBackend
    from recaffe.backends.cpu.jit import cache
    from recaffe.backends.cpu.jit.compiler import ensure_cached
    from recaffe.backends.cpu.jit.target import host_target, related_targets
    from recaffe.backends.cpu.warmup import every_function
    from recaffe.formats import caffe_pb2 as pb
    from recaffe.net.warmup import common_nets, compile_formulas

    is_int8 = args.precision == INT8
    if is_int8 and not args.model:
        raise UsageError("For int8, name the net that holds the ranges with -model.")
    targets = related_targets() if args.all_levels else [host_target()]
    for target in targets:
        for name, body in every_function().items():
            if not ensure_cached(name, body, target):
                raise Error(
                    f"cannot write to the kernel cache {cache.folder(target)}. Set "
                    "CAFFE_CACHE_DIR to a folder that can be written to."
                )
    backends = [CpuBackend(target=target) for target in targets]
    with log.shown(log.WARNING if log.enabled(log.WARNING) else log.QUIET):
        for net in common_nets():
            for phase in (pb.TRAIN, pb.TEST):
                compile_formulas(net, phase, backends, FLOAT32 if is_int8 else args.precision)
        phases = [args.phase] if args.phase else ["TEST"] if is_int8 else ["TRAIN", "TEST"]
        for name in phases if args.model else ():
            compile_formulas(args.model, pb.Phase.Value(name), backends, args.precision)
    for target in targets:
        count = len(list(cache.folder(target).iterdir()))
        log.info(f"{count} kernels for {target.cpu} are in {cache.folder(target)}")
