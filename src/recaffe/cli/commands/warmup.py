"""Compile CPU kernels into the cache, so that later runs do not have to.

It compiles every fixed kernel, and the formulas of common layers. Other layers, or other
neighbours, fuse into other formulas: name the net with -model to have those compiled too.

Run it while building a container image. The cache serves any host with the same instruction set
and the same versions of recaffe and llvmlite. It lies in CAFFE_CACHE_DIR, or else in
~/.cache/recaffe, and may be read-only afterwards.
"""

from recaffe import log
from recaffe.cli import Flag, Namespace
from recaffe.errors import Error

EXAMPLE = "caffe warmup"
FLAGS = [
    Flag("all_levels", "on x86-64, also compile for AVX2 and AVX-512 hosts", default=False),
    Flag("model", "a net whose formulas to compile", metavar="FILE"),
    Flag("phase", "the model's phase; without it, both", choices=("TRAIN", "TEST")),
]


def run(args: Namespace) -> None:
    from recaffe.backends.cpu import CpuBackend
    from recaffe.backends.cpu.jit import cache
    from recaffe.backends.cpu.jit.compiler import ensure_cached
    from recaffe.backends.cpu.jit.target import host_target, related_targets
    from recaffe.backends.cpu.warmup import every_function
    from recaffe.formats import caffe_pb2 as pb
    from recaffe.net.warmup import common_nets, compile_formulas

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
                compile_formulas(net, phase, backends)
        for name in () if not args.model else [args.phase] if args.phase else ["TRAIN", "TEST"]:
            compile_formulas(args.model, pb.Phase.Value(name), backends)
    for target in targets:
        count = len(list(cache.folder(target).iterdir()))
        log.info(f"{count} kernels for {target.cpu} are in {cache.folder(target)}")
