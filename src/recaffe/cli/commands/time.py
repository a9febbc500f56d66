"""Time a net's forward and backward passes, step by step.

A step is one layer, or several that the plan has fused; their names are joined by `+`. GFLOP/s
counts the multiply-adds of the direct formula, so Winograd's method can exceed the machine's peak.
Weights come from the fillers unless -weights is given.
"""

import collections
import time
from collections.abc import Mapping

from recaffe import log
from recaffe.cli import Flag, Namespace
from recaffe.cli.devices import use_gpu_flag
from recaffe.cli.options import GPU, LEVEL, MODEL, STAGE, comma_list, phase_flag
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.plan import Node, Step

EXAMPLE = "caffe time -model deploy.prototxt -phase TEST -iterations 10"
FLAGS = [
    MODEL,
    Flag("weights", "caffemodels to load", default=(), type=comma_list, metavar="FILE"),
    Flag("iterations", "the number of passes to average", default=50, minimum=1, metavar="N"),
    phase_flag("TRAIN"),
    LEVEL,
    STAGE,
    GPU,
]


def run(args: Namespace) -> None:
    use_gpu_flag(args.gpu)
    phase = pb.Phase.Value(args.phase)
    network = Network(args.model, phase, args.level or 0, args.stage, lean=True, initialize=False)
    network.initialize(*args.weights)
    learns = any(node.needs_backward for node in network.nodes)
    log.info("Performing Forward")
    log.info(f"Initial loss: {float(network.forward()):g}")
    if learns:
        log.info("Performing Backward")
        network.backward()
    else:
        log.info("No layer needs backward; `force_backward: true` in the net would time it too.")

    log.info("*** Benchmark begins ***")
    log.info(f"Testing for {args.iterations} iterations.")
    forward: collections.Counter[Step] = collections.Counter()
    backward: collections.Counter[Step] = collections.Counter()
    began = time.perf_counter()
    for iteration in range(args.iterations):
        started = time.perf_counter()
        network.clear_param_diffs()
        forward.update(dict(network.time_forward()))
        backward.update(dict(network.time_backward() if learns else ()))
        elapsed = (time.perf_counter() - started) * 1e3
        log.info(f"Iteration: {iteration + 1} forward-backward time: {elapsed:g} ms.")
    total = (time.perf_counter() - began) * 1e3

    _log_steps(forward, backward, args.iterations)
    for name, seconds in (("Forward", forward), ("Backward", backward)):
        log.info(f"Average {name} pass: {seconds.total() * 1e3 / args.iterations:g} ms.")
    log.info(f"Average Forward-Backward: {total / args.iterations:g} ms.")
    log.info(f"Total Time: {total:g} ms.")
    log.info("*** Benchmark ends ***")


def _log_steps(forward: Mapping[Step, float], backward: Mapping[Step, float], passes: int) -> None:
    log.info("Average time per layer: ")
    names = {step: "+".join(node.layer.name for node in step.nodes) for step in forward}
    width = max(map(len, names.values()), default=0)
    for step, name in names.items():
        for direction, seconds in (("forward", forward[step]), ("backward", backward[step])):
            operations = 2 * sum(_multiply_adds(node, direction) for node in step.nodes)
            rate = f" {operations * passes / seconds / 1e9:.1f} GFLOP/s" if operations else ""
            log.info(f"{name:>{width}} {direction}: {seconds * 1e3 / passes:g} ms.{rate}")


def _multiply_adds(node: Node, direction: str) -> int:
    """Backward repeats the forward product once for the weights and once for the bottom."""
    products = 1
    if direction == "backward":
        products = node.needs_backward * (any(node.layer.learns[:1]) + any(node.propagate_down))
    return products * node.layer.multiply_adds(node.bottoms, node.tops)
