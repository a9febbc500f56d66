"""Score a trained net: the mean of each of its outputs over some batches."""

from recaffe import log
from recaffe.cli import Flag, Namespace
from recaffe.cli.devices import use_gpu_flag
from recaffe.cli.options import GPU, LEVEL, MODEL, PRECISION, STAGE, phase_flag
from recaffe.cli.progress import progress_bar
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.solvers.scores import Scores, output_lines, output_values

EXAMPLE = "caffe test -model train_test.prototxt -weights lenet_iter_1000.caffemodel -iterations 10"
FLAGS = [
    MODEL,
    Flag("weights", "the trained caffemodel", required=True, metavar="FILE"),
    Flag("iterations", "the number of batches", default=50, minimum=1, metavar="N"),
    phase_flag("TEST"),
    LEVEL,
    STAGE,
    GPU,
    PRECISION,
]


def run(args: Namespace) -> None:
    use_gpu_flag(args.gpu)
    network = Network(
        args.model,
        pb.Phase.Value(args.phase),
        args.level or 0,
        args.stage,
        lean=True,
        precision=args.precision,
        initialize=False,
    )
    network.initialize(args.weights)
    log.info(f"Running for {args.iterations} iterations.")
    scores = Scores(network)
    with progress_bar(args.iterations, "batch") as bar:
        for batch in range(args.iterations):
            scores.add(network.forward())
            for line in output_lines(network, output_values(network), with_weights=False):
                log.info(f"Batch {batch}, {line}")
            bar.update()
    log.info(f"Loss: {scores.loss:g}")
    for line in scores.lines():
        log.info(line)
