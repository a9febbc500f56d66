"""Check this machine: compare each backend, device and precision with the plain NumPy reference.

It runs small nets, or the one that -model names, forward and backward on seeded numbers. The report
names no user or folder, so it can go into a bug tracker as it is. The exit status is 1 if a check
fails. A model's batch is cut to 2 where its shapes allow that.
"""

import contextlib
import faulthandler
import io
import sys

from recaffe import log
from recaffe.cli import Flag, Namespace, UsageError
from recaffe.cli.options import LEVEL, STAGE

EXAMPLE = """
    caffe selftest
    caffe selftest -model deploy.prototxt -weights trained.caffemodel -phase TEST
"""
FLAGS = [
    Flag("model", "a net to check instead of the built-in ones", metavar="FILE"),
    Flag("weights", "the model's caffemodel; without it, random weights", metavar="FILE"),
    Flag(
        "phase", "TEST checks only forward passes, TRAIN also backward", choices=("TRAIN", "TEST")
    ),
    LEVEL,
    STAGE,
]


def run(args: Namespace) -> int:
    from recaffe.formats import caffe_pb2 as pb
    from recaffe.selftest import run_selftest
    from recaffe.selftest.nets import built_in_cases, model_cases

    if not args.model and (args.weights or args.stage or args.level is not None):
        raise UsageError("-weights, -level and -stage are for the net that -model names.")
    phases = [pb.Phase.Value(args.phase)] if args.phase else [pb.TEST, pb.TRAIN]
    with contextlib.suppress(OSError, ValueError, RuntimeError):  # stderr may be no real file
        faulthandler.enable()
    # The notice of compiling would cut a line of the report in two.
    with log.shown(log.QUIET), contextlib.redirect_stderr(io.StringIO()):
        if args.model:
            cases = model_cases(args.model, args.weights, phases, args.level or 0, args.stage)
        else:
            cases = [case for case in built_in_cases() if case.phase in phases]
        return 0 if run_selftest(cases, sys.stdout) else 1
