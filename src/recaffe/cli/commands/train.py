"""Train or fine-tune a net, as a solver file describes.

Ctrl-C writes a snapshot and stops; the same command with -resume goes on as if it never had.
Under torchrun, or with several GPUs, each worker takes its own batches and the gradients are
averaged.
"""

import contextlib
import os
import sys
import time

from recaffe import log
from recaffe.cli import Flag, Namespace, UsageError
from recaffe.cli.devices import gpu_ids, use_device
from recaffe.cli.options import GPU, LEVEL, PRECISION, STAGE, comma_list
from recaffe.cli.progress import progress_bar
from recaffe.cli.signals import EFFECTS, signals_as_requests
from recaffe.cli.workers import Placement, joined, launch_workers, share_out_cores
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import SolverDefinition, load_solver
from recaffe.formats.files import resolve
from recaffe.gpus import gpu_devices, why_no_gpu
from recaffe.precision import FLOAT32, checked_precision
from recaffe.solvers import Solver, get_solver
from recaffe.solvers.exchange import GradientExchange, follow_root
from recaffe.solvers.fields import naming_the_file
from recaffe.solvers.nets import load_what_fits, weight_files
from recaffe.solvers.policies import check_policy
from recaffe.solvers.solver import training_of
from recaffe.solvers.team import DEFAULT_TIMEOUT_SECONDS


def _training_precision(text: str) -> str:
    try:
        return checked_precision(text, trains=True)
    except Error as error:
        raise ValueError(error) from None


EXAMPLE = """
    caffe train -solver solver.prototxt
    caffe train -solver solver.prototxt -weights pretrained.caffemodel -resume
"""
FLAGS = [
    Flag("solver", "the solver's prototxt", required=True, metavar="FILE"),
    Flag("weights", "caffemodels to fine-tune from", (), comma_list, metavar="FILE,FILE"),
    Flag("skip_mismatch", "leave out the layers that the weights do not fit", default=False),
    Flag("snapshot", "the solverstate to go on from", metavar="FILE"),
    Flag("resume", "go on from the newest whole snapshot, if there is one", default=False),
    LEVEL,
    STAGE,
    GPU,
    Flag(
        "precision",
        PRECISION.help,
        default=FLOAT32,
        type=_training_precision,
        metavar="float32|bfloat16",
    ),
    Flag("sigint_effect", "what SIGINT (Ctrl-C) does", default="stop", choices=EFFECTS),
    Flag("sigterm_effect", "what SIGTERM does", default="stop", choices=EFFECTS),
    Flag("sighup_effect", "what SIGHUP does", default="snapshot", choices=EFFECTS),
    Flag(
        "timeout",
        "how long to wait for a worker that has gone silent",
        default=DEFAULT_TIMEOUT_SECONDS,
        minimum=1,
        metavar="SECONDS",
    ),
]

_BAR_REFRESH_SECONDS = 0.25


def run(args: Namespace) -> int:
    if args.snapshot and args.weights:
        raise UsageError("Give -snapshot to go on with a run or -weights to fine-tune, not both.")
    gpus = gpu_ids(args.gpu)
    placement = Placement.from_environment()
    definition = load_solver(args.solver)
    if placement is None and len(gpus) > 1:
        return launch_workers(len(gpus), ["train", *args.words])

    if placement is not None:
        share_out_cores()
    is_root = placement is None or placement.rank == 0
    effects = {
        "SIGINT": args.sigint_effect,
        "SIGTERM": args.sigterm_effect,
        "SIGHUP": args.sighup_effect,
    }
    with contextlib.ExitStack() as stack:
        if not is_root:
            stack.enter_context(log.shown(log.QUIET))
        requests = stack.enter_context(signals_as_requests(effects))
        _apply_flags(definition, args, is_root)
        use_device(_choose_gpu(gpus, definition.param, placement))
        team = None if placement is None else stack.enter_context(joined(placement, args.timeout))

        solver = _make_solver(definition, args)
        training = training_of(solver)
        training.requests = requests
        if is_root:
            _restore(solver, args)
        if team is not None:
            follow_root(training.state, training.checkpoints, team)
            training.exchange = GradientExchange(training.state.train, team)
        log.info("Starting Optimization")
        _solve(solver, with_bar=is_root and sys.stderr.isatty())
        log.info("Optimization Done.")
    return 0


def _apply_flags(definition: SolverDefinition, args: Namespace, is_root: bool) -> None:
    """As in Caffe, -level and -stage are for the train net alone."""
    param = definition.param
    if args.level is not None:
        param.train_state.level = args.level
    if args.stage:
        param.train_state.stage.extend(args.stage)
    if args.snapshot or args.weights or not is_root:
        del param.weights[:]
    if is_root and args.snapshot and not args.resume:
        resolve(args.snapshot)  # A misspelt name should not have to wait for the nets to build.
    if is_root:
        # A path on the command line means the working directory, never the solver's folder.
        param.weights.extend(os.fspath(resolve(name)) for name in args.weights)


def _make_solver(definition: SolverDefinition, args: Namespace) -> Solver:
    if definition.param.max_iter > 0:  # No script will come to set a policy.
        with naming_the_file(definition):
            check_policy(definition.param)
    loose = weight_files(definition) if args.skip_mismatch else []
    if loose:
        del definition.param.weights[:]
    solver = get_solver(definition, lean=True, precision=args.precision)
    if loose:
        state = training_of(solver).state
        load_what_fits(state.train, state.tests, loose)
    return solver


def _choose_gpu(
    gpus: list[int], param: pb.SolverParameter, placement: Placement | None
) -> int | None:
    slot = 0 if placement is None else placement.local_rank
    if gpus:
        if slot >= len(gpus):
            raise Error(f"This machine runs more workers than the {len(gpus)} GPUs of -gpu.")
        return gpus[slot]
    # GPU is the field's default, so as in Caffe it counts only when it is written.
    if not (param.HasField("solver_mode") and param.solver_mode == pb.SolverParameter.GPU):
        return None
    if gpu_devices():
        return param.device_id + slot
    log.warning(f"The solver says solver_mode: GPU, but {why_no_gpu()}. Training on the CPU.")
    return None


def _restore(solver: Solver, args: Namespace) -> None:
    """With -resume, -snapshot only says where a run starts that has no snapshot of its own."""
    if args.resume and training_of(solver).checkpoints.resume():
        return
    if args.snapshot:
        log.info(f"Resuming from {args.snapshot}")
        solver.restore(args.snapshot)
    elif args.resume:
        log.info("There is no snapshot to resume from. Starting afresh.")


def _solve(solver: Solver, with_bar: bool) -> None:
    if not with_bar:
        solver.solve()
        return
    training = training_of(solver)
    with progress_bar(solver.param.max_iter, "step", initial=solver.iter) as bar:
        next_refresh = 0.0

        def refresh() -> None:
            nonlocal next_refresh
            if time.monotonic() >= next_refresh or solver.iter == bar.total:
                next_refresh = time.monotonic() + _BAR_REFRESH_SECONDS
                bar.set_postfix_str(f"loss {training.monitor.smoothed_loss():.4g}", refresh=False)
                bar.update(solver.iter - bar.n)

        training.after_step = refresh
        solver.solve()
