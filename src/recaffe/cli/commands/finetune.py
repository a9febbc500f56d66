"""Train a classifier's deploy net on a folder that has a folder of pictures for each class.

It holds out a part of each class, replaces the net's classifier, and writes a net and a solver to
the output folder. After training, that folder has the best model, its labels, the curves and a
confusion matrix, and `caffe classify` runs it. Pictures are prepared as (pixel - mean) * scale,
which should be as the weights were trained; in training they are cropped and mirrored at random.

To edit the net or the solver first, give -notrain, and then -resume. Ctrl-C stops with the best
model so far, and -resume goes on from there.
"""

import contextlib
import math
import os
import sys
from pathlib import Path

from recaffe import log
from recaffe.cli import Flag, Namespace, UsageError, options, preprocessing
from recaffe.cli.devices import gpu_ids, use_gpu_flag
from recaffe.cli.flags import flag_name
from recaffe.cli.progress import only_warnings, progress_bar
from recaffe.cli.signals import signals_as_requests
from recaffe.errors import Error, printable, warn
from recaffe.finetune import layout, preparing, results
from recaffe.finetune.folders import read_dataset
from recaffe.finetune.models import input_of, read_deploy
from recaffe.finetune.surgery import with_new_classifier
from recaffe.formats.files import resolve
from recaffe.precision import BFLOAT16, FLOAT32
from recaffe.solvers import Solver, get_solver
from recaffe.solvers.solver import training_of

EXAMPLE = """
    caffe finetune -model deploy.prototxt -weights net.caffemodel -data pictures -preset caffe
    caffe finetune -resume finetuned
"""
_SOURCES = [
    Flag("model", "the trained net's deploy prototxt", metavar="FILE"),
    Flag("weights", "its weights", metavar="FILE"),
    Flag("data", "the folder of class folders", metavar="FOLDER"),
]
_FOR_PREPARING = [
    *_SOURCES,
    Flag("output", "the folder to make", default="finetuned", metavar="FOLDER"),
    Flag("hold_out", "how much of each class to test with", 0.2, options.share, metavar="SHARE"),
    Flag("test_data", "another folder of class folders to test with instead", metavar="FOLDER"),
    *preprocessing.FLAGS,
    preprocessing.SHAPE,
    Flag("mirror", "flip half of the pictures in training", default=True),
    Flag("classifier", "the layer to replace, if it is not the last product", metavar="LAYER"),
    Flag("freeze", "train only the new classifier", default=False),
    Flag(
        "epochs",
        f"passes over the pictures (default: {preparing.EPOCHS}, or more to make "
        f"{preparing.STEPS} steps)",
        type=int,
        minimum=1,
        metavar="N",
    ),
    Flag("batch_size", "pictures in a step", default=32, minimum=1, metavar="N"),
    Flag(
        "lr",
        f"AdamW's highest rate (default: {preparing.RATE}, or {preparing.CAUTIOUS_RATE} for a net "
        "without BatchNorm or the like)",
        type=float,
        metavar="RATE",
    ),
    Flag("label_smoothing", "from 0 to 1", default=0.1, type=options.share, metavar="SHARE"),
    Flag("seed", "decides all that is random", default=0, minimum=0, metavar="N"),
    Flag("train", "train once the files are written", default=True),
]
FLAGS = [
    *_FOR_PREPARING,
    Flag(
        "resume", "train as the files in this folder say, from its last snapshot", metavar="FOLDER"
    ),
    options.GPU,
    Flag("precision", options.PRECISION.help, default=FLOAT32, choices=(FLOAT32, BFLOAT16)),
]


def run(args: Namespace) -> int:
    _check_flags(args)
    folder = args.resume or args.output
    with only_warnings():
        if not args.resume:
            _prepare(args)
        if not args.train:
            print(printable(f"To train: caffe finetune -resume {folder}"))
            return 0
        if not (resolve(folder) / layout.NET).exists():
            raise Error(
                f"{printable(folder)} is not from `caffe finetune`: it has no {layout.NET}."
            )
        use_gpu_flag(args.gpu)
        with contextlib.chdir(folder):
            return _train(folder, args.precision)


def _check_flags(args: Namespace) -> None:
    if len(gpu_ids(args.gpu)) > 1:
        raise UsageError("-gpu takes one GPU here. For several, use -notrain and `caffe train`.")
    if args.resume:
        written = set(filter(None, map(flag_name, args.words)))
        for flag in _FOR_PREPARING:
            if written & {flag.name, f"no{flag.name}", f"no_{flag.name}"}:
                raise UsageError(f"-{flag.name} does not go with -resume. Edit the folder's files.")
        return
    for flag in _SOURCES:
        if not getattr(args, flag.name):
            raise UsageError(f"-{flag.name} is required: {flag.help}.")
    if not 0 < args.hold_out < 1:
        raise UsageError(f"-hold_out must be between 0 and 1, not {args.hold_out:g}.")
    if not 0 <= args.label_smoothing <= 1:
        raise UsageError(f"-label_smoothing must be from 0 to 1, not {args.label_smoothing:g}.")
    if args.lr is not None and not 0 < args.lr < math.inf:
        raise UsageError(f"-lr must be a positive number, not {args.lr:g}.")
    if args.seed >= 2**32:
        raise UsageError(f"-seed must be below {2**32}.")


def _prepare(args: Namespace) -> None:
    """All that can be checked at once comes before the pictures, which may take long to read."""
    preparing.check_output(args.output)
    resolve(args.weights)
    definition = read_deploy(args.model, args.shape)
    _, channels, *sides = input_of(definition.param)[1]
    steps = preparing.with_margin(preprocessing.from_flags(args), tuple(sides))
    reader = steps.layer(channels, tuple(sides))
    if not set(preprocessing.given_flags(args)) - {"resize"}:
        warn(preprocessing.NOT_GIVEN)
    with_new_classifier(definition, 2, args.classifier)
    with progress_bar(None, " pictures checked", level=log.WARNING) as bar:
        dataset = read_dataset(args.data, args.test_data, args.hold_out, args.seed, bar.update)
    classifier = with_new_classifier(definition, len(dataset.classes), args.classifier)
    recipe = preparing.Recipe(
        *(args.batch_size, args.epochs, args.lr, args.label_smoothing),
        *(args.mirror, args.freeze, args.seed),
    )
    preparing.write_folder(args.output, classifier, args.weights, dataset, reader, recipe)
    print(
        f"{len(dataset.classes)} classes: {len(dataset.train):,} pictures to train on, and "
        f"{len(dataset.test):,} to test with. "
        f"{classifier.name!r} replaces {classifier.replaced!r}.",
        flush=True,
    )


def _train(folder: str, precision: str) -> int:
    """In the folder. A run that was stopped has the status 1."""
    with signals_as_requests({"SIGINT": "stop", "SIGTERM": "stop"}) as requests:
        solver = get_solver(layout.SOLVER, lean=True, precision=precision)
        training = training_of(solver)
        training.requests = requests
        training.checkpoints.resume()
        _solve(solver)
    is_stopped = solver.stop_reason == "signal"
    if is_stopped:
        print(
            printable(f"Stopped at step {solver.iter}. To go on: caffe finetune -resume {folder}")
        )
    if solver.best is None or solver.best.path is None:
        if is_stopped:
            return 1
        raise Error(f"no test has chosen a model. {layout.SOLVER} needs a best_score and tests.")
    iteration = results.write_model(solver)
    counts = results.write_confusion(Path(layout.TEST_LIST))
    if solver.param.log_json:
        results.write_curves(solver.param.log_json)
    right, total = counts.trace(), counts.sum()
    print(f"Best at step {iteration}: {right:,} of {total:,} right ({right / total:.1%}).")
    print(
        printable(
            f"Wrote {os.path.join(folder, layout.WEIGHTS)}, the curves and the confusion matrix."
        )
    )
    print(printable(f"To use it: caffe classify -model {folder} PICTURE..."))
    return int(is_stopped)


def _solve(solver: Solver) -> None:
    param, monitor = solver.param, training_of(solver).monitor
    with progress_bar(param.max_iter, "step", solver.iter, log.WARNING) as bar:

        def report(scores: list[dict]) -> None:
            figures = ", ".join(
                f"{name} {score:.4f}"
                for name, score in scores[0].items()
                if isinstance(score, float)
            )
            bar.write(printable(f"Step {solver.iter} of {param.max_iter}: test {figures}"))
            sys.stdout.flush()

        def advance() -> None:
            bar.set_postfix_str(f"loss {monitor.smoothed_loss():.4g}", refresh=False)
            bar.update(solver.iter - bar.n)

        solver.after_step(advance)
        solver.after_test(report)
        solver.solve()
