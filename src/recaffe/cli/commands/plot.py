"""Plot the loss, the test scores and the learning rate from training logs.

It reads our logs, Caffe's own and the file that `log_json` names. Several logs are overlaid, each
in its colour. Where a log holds a run that was resumed, the later lines count. A detector's output
is its mean average precision, and `show_per_class_result` adds a panel for the classes.
"""

import os
import sys

from recaffe.cli import Argument, Flag, Namespace, UsageError
from recaffe.cli.viewing import picture_format
from recaffe.formats.files import atomic_file
from recaffe.report.curves import plot
from recaffe.report.logs import read_log, write_csv

EXAMPLE = """
    caffe train -solver lenet/solver.prototxt 2> train.log
    caffe plot train.log -output curves.png -csv curves.csv
"""
FLAGS = [
    Flag("output", "the picture: .png, .svg or .pdf", metavar="FILE"),
    Flag("csv", "write the numbers to this file; - is standard output", metavar="FILE"),
]
ARGUMENTS = [Argument("log", "what `caffe train` wrote to stderr, or JSON lines", repeated=True)]


def run(args: Namespace) -> None:
    if args.output is None and args.csv is None:
        raise UsageError("Give -output for a picture, -csv for the numbers, or both.")
    runs = [read_log(path) for path in args.log]
    for target in (args.output, args.csv):
        if target and os.path.exists(target) and any(os.path.samefile(target, p) for p in args.log):
            raise UsageError(f"{target} is one of the logs. Name another file to write.")
    if args.csv == "-":
        write_csv(runs, sys.stdout)
    elif args.csv is not None:
        with atomic_file(args.csv) as path, open(path, "w", encoding="utf-8", newline="") as file:
            write_csv(runs, file)
    if args.output is not None:
        picture = plot(runs, picture_format(args.output))
        with atomic_file(args.output) as path:
            path.write_bytes(picture)
