import argparse
import contextlib
import sys
import tempfile

from tqdm import tqdm

from support import fuzzing
from support.fuzzing import runner, samples

parser = argparse.ArgumentParser(
    description=fuzzing.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("--cases", type=int, default=10000, help="how many cases to run")
parser.add_argument("--first", type=int, default=0, help="the number of the first")
parser.add_argument("--readers", action="store_true", help="only annotations, ONNX and int8 ranges")
parser.add_argument("--show", type=int, help="print one case's input, and run it in this process")
args = parser.parse_args()

if args.show is not None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runner.limit_resources()
        samples.write_files()
        runner.start_timers()
        runner.run_case(args.show, note=lambda value: print(value, flush=True))
else:
    first = args.first + args.readers * runner.FIRST_FOR_READERS
    numbers = range(first, first + args.cases)
    outcomes = list(tqdm(runner.supervise(numbers), total=len(numbers), disable=None))
    print(runner.summary(outcomes))
    sys.exit(any(outcome.verdict == "FAULT" for outcome in outcomes))
