"""Runs seeds in this process, and prints a line of JSON for each. `runner` starts it.

With `--bvlc`, `caffe` may be Caffe 1.0 itself.
"""

import argparse
import faulthandler
import functools
import json
import sys
import traceback
import warnings

import numpy as np

from support.stateful import subject
from support.stateful.sequences import run_seed

#: For a seed that hangs. The first may have to compile kernels.
SECONDS = 300


def guard_buffers(at_end):
    from recaffe.backends import allocation, protocol
    from support.guards import guarded, guarded_carve

    allocation.allocate = guarded(at_end)
    if hasattr(protocol, "Workspace"):  # The first release, which this can also test, has none.
        protocol.Workspace.carve = guarded_carve(at_end)


def take_pairs(always):
    """Use the kernels for bfloat16 instructions on any CPU, and for few channels; or on none."""
    from recaffe.backends import get_backend
    from recaffe.backends.cpu.passes import pairs

    get_backend("cpu").has_bfloat16, pairs._FEWEST = always, 5


def count_replays():
    """Returns a list that grows whenever blobs are computed after their pass."""
    from recaffe.net import deferral, replay

    calls, compute = [], replay.Replay._compute
    replay.Replay._compute = lambda *arguments: calls.append(compute(*arguments))
    deferral._TRIES = 12  # Otherwise a net would stop deferring early in its sequence.
    return calls


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", type=int, nargs=3, help="the arguments of a range")
    for flag in ("--bvlc", "--calm", "--show", "--deploy", "--bfloat16"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    if options.bfloat16:
        subject.PRECISION["precision"] = "bfloat16"
    subject.write_pictures()
    log = functools.partial(print, file=sys.stderr, flush=True) if options.show else len
    replays = count_replays() if options.deploy and not options.bvlc else []
    for seed in range(*options.seeds):
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        if "recaffe" in sys.modules:
            guard_buffers(at_end=seed % 4 != 3)
        if options.bfloat16:
            take_pairs(always=seed % 3 != 0)
        fault, counts = "", {}
        replays.clear()
        try:
            counts = run_seed(seed, options.bvlc, options.calm, log, options.deploy)
            counts["replay"] = len(replays)
        except Exception as error:
            log(traceback.format_exc())
            fault = f"{type(error).__name__}: {error}"
        print(json.dumps([seed, fault, counts]), flush=True)


if __name__ == "__main__":
    main()
