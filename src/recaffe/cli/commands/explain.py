"""Show how a net, or a solver and its nets, is built.

It reports the upgrades, the layers filtered out, the Splits inserted, and each layer's shapes,
parameters, cost, need for backward and fusion. It allocates no blobs and needs no weights. If a
database is missing it still shows the structure; -shape supplies the rest.
"""

from recaffe.cli import Flag, Namespace, UsageError
from recaffe.cli.options import LEVEL, PRECISION, STAGE
from recaffe.cli.viewing import ALLOW_PYTHON, PHASE_HELP, SHAPE, phase_number

EXAMPLE = """
    caffe explain -solver lenet/solver.prototxt
    caffe explain -model lenet/train_test.prototxt -phase TEST -shape data=64,1,28,28 -splits
"""
FLAGS = [
    Flag("model", "the net's prototxt", metavar="FILE"),
    Flag("solver", "a solver's prototxt, instead of -model", metavar="FILE"),
    Flag("phase", PHASE_HELP, choices=("TRAIN", "TEST")),
    LEVEL,
    STAGE,
    SHAPE,
    PRECISION,
    Flag("splits", "add split insertion's bookkeeping for every blob", default=False),
    Flag("schedule", "print the ops, before and after the passes", default=False),
    Flag("json", "print the same as JSON", default=False),
    Flag("prototxt", "print the net, or train net, after filtering and splitting", default=False),
    ALLOW_PYTHON,
]


def run(args: Namespace) -> None:
    from recaffe.report.explanation import explain_net, explain_solver, raise_fault

    if (args.model is None) == (args.solver is None):
        raise UsageError("Give either -model or -solver.")
    if args.solver is not None and args.phase is not None:
        raise UsageError("A solver chooses the phases of its nets. Leave -phase out.")
    forms = [f"-{name}" for name in ("json", "prototxt", "schedule") if getattr(args, name)]
    if len(forms) > 1:
        raise UsageError(f"Give either {forms[0]} or {forms[1]}.")
    options = (args.level, args.stage, dict(args.shape), args.allow_python, args.precision)
    if args.solver is None:
        explanation = explain_net(args.model, phase_number(args.phase), *options)
    else:
        explanation = explain_solver(args.solver, *options)

    if args.schedule:
        raise_fault(explanation)
        text = explanation.to_schedule()
    elif args.json or args.prototxt:
        raise_fault(explanation)
        text = explanation.to_json() if args.json else explanation.to_prototxt().rstrip("\n")
    else:
        text = explanation.to_text(args.splits)
    print(text, flush=True)
    # The shapes up to a faulty layer are what shows the way to mend it.
    raise_fault(explanation)
