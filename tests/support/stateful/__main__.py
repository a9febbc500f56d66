"""`PYTHONPATH=tests python -m support.stateful --seeds 0 5000 --jobs 2`"""

import argparse
import collections
import sys
import time

from support.stateful import runner

parser = argparse.ArgumentParser("support.stateful", description="Run the stateful test.")
parser.add_argument("--seeds", type=int, nargs=2, default=(0, 200), help="from A to just below B")
parser.add_argument("--show", type=int, metavar="N", help="replay a seed, printing what it does")
parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
parser.add_argument("--bvlc", action="store_true", help="test Caffe 1.0, to check the oracle")
parser.add_argument("--calm", action="store_true", help="let interrupted calls run to their end")
parser.add_argument("--deploy", action="store_true", help="TEST nets whose blobs are read late")
parser.add_argument("--bfloat16", action="store_true", help="every net has that precision")
options = parser.parse_args()
flags = [f"--{name}" for name in ("bvlc", "calm", "deploy", "bfloat16") if getattr(options, name)]

outcomes = []


def report(outcome):
    outcomes.append(outcome)
    if outcome.fault:
        print(f"seed {outcome.seed}: {outcome.fault}", flush=True)


began = time.perf_counter()
if options.show is None:
    runner.run_on_cores(range(*options.seeds), options.jobs, report, *flags)
else:
    for outcome in runner.run(range(options.show, options.show + 1), "--show", *flags):
        report(outcome)
rate = len(outcomes) / (time.perf_counter() - began)
faults = sum(bool(outcome.fault) for outcome in outcomes)
counts = sum((collections.Counter(outcome.counts) for outcome in outcomes), collections.Counter())
print(f"{len(outcomes)} seeds, {rate:.1f} a second; {faults} failed.")
print("Arrays:", *(f"{counts[k]:,} {k}" for k in ("firm", "ill-conditioned", "undefined")))
if options.deploy:
    print(f"Blobs were computed after their pass {counts['replay']:,} times.")
sys.exit(bool(faults))
