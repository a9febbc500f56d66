"""Time a net's forward and backward passes, step by step.

A step is one layer, or several that are fused; their names are joined by `+`. One that is not all
compiled code is marked. GFLOP/s counts the multiply-adds of the direct formula, so Winograd's
method can exceed the machine's peak. Weights come from the fillers unless -weights is given.
"""

import collections
import time
from collections.abc import Sequence
from typing import Any

from recaffe import log
from recaffe.cli import Flag, Namespace, UsageError
from recaffe.cli.devices import use_gpu_flag
from recaffe.cli.options import GPU, LEVEL, MODEL, PRECISION, STAGE, comma_list, phase_flag
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.net.node import Node
from recaffe.net.runner import Timing
from recaffe.precision import INT8
from recaffe.report.schedules import fused_into

EXAMPLE = "caffe time -model deploy.prototxt -phase TEST -iterations 10"
FLAGS = [
    MODEL,
    Flag("weights", "caffemodels to load", default=(), type=comma_list, metavar="FILE"),
    Flag("iterations", "the number of passes to average", default=50, minimum=1, metavar="N"),
    phase_flag("TRAIN"),
    LEVEL,
    STAGE,
    GPU,
    PRECISION,
]


def run(args: Namespace) -> None:
    use_gpu_flag(args.gpu)
    if args.precision == INT8 and args.phase != "TEST":
        raise UsageError("int8 is for forward passes in the TEST phase. Add -phase TEST.")
    phase = pb.Phase.Value(args.phase)
    options: Any = {"lean": True, "precision": args.precision, "initialize": False}
    network = Network(args.model, phase, args.level or 0, args.stage, **options)
    network.initialize(*args.weights)
    learns = network.runs_backward
    log.info("Performing Forward")
    log.info(f"Initial loss: {float(network.forward()):g}")
    if learns:
        log.info("Performing Backward")
        network.clear_param_diffs()
        network.step()
    elif args.precision != INT8:
        log.info("No layer needs backward; `force_backward: true` in the net would time it too.")

    log.info("*** Benchmark begins ***")
    log.info(f"Testing for {args.iterations} iterations.")
    timings: list[Timing] = []
    began = time.perf_counter()
    for iteration in range(args.iterations):
        started = time.perf_counter()
        network.clear_param_diffs()
        (network.step if learns else network.forward)(timings=timings)
        elapsed = (time.perf_counter() - started) * 1e3
        log.info(f"Iteration: {iteration + 1} forward-backward time: {elapsed:g} ms.")
    total = (time.perf_counter() - began) * 1e3

    _log_steps(network, timings, args.iterations)
    for name in ("Forward", "Backward"):
        seconds = sum(timing.seconds for timing in timings if timing.direction == name.lower())
        log.info(f"Average {name} pass: {seconds * 1e3 / args.iterations:g} ms.")
    log.info(f"Average Forward-Backward: {total / args.iterations:g} ms.")
    log.info(f"Total Time: {total:g} ms.")
    log.info("*** Benchmark ends ***")


def _log_steps(network: Network, timings: Sequence[Timing], passes: int) -> None:
    log.info("Average time per layer: ")
    heads = fused_into(network.schedule(network.whole_request()))
    # The backend may have joined some of those steps, as it does the links of a chain.
    joined = {
        heads.get(index, index): heads.get(timing.layers[0], timing.layers[0])
        for timing in timings
        if timing.direction == "forward"
        for index in timing.layers
    }
    heads = {i: joined.get(heads.get(i, i), heads.get(i, i)) for i in network.all_layers}
    steps: dict[int, list[Node]] = collections.defaultdict(list)
    for index, node in enumerate(network.nodes):
        steps[heads[index]].append(node)
    seconds: dict[tuple[int, str], float] = collections.defaultdict(float)
    in_python: set[tuple[int, str]] = set()
    for layers, direction, taken, is_compiled in timings:
        if layers:
            key = heads[layers[0]], direction
            seconds[key] += taken
            in_python.update(() if is_compiled else (key,))
    names = {head: "+".join(node.layer.name for node in nodes) for head, nodes in steps.items()}
    width = max(map(len, names.values()), default=0)
    for head, name in names.items():
        for direction in ("forward", "backward"):
            taken = seconds[head, direction] / passes
            operations = 2 * sum(_multiply_adds(node, direction) for node in steps[head])
            rate = f" {operations / taken / 1e9:.1f} GFLOP/s" if operations and taken else ""
            mark = " (not compiled)" if (head, direction) in in_python else ""
            log.info(f"{name:>{width}} {direction}: {taken * 1e3:g} ms.{rate}{mark}")


def _multiply_adds(node: Node, direction: str) -> int:
    """Backward repeats the forward product once for the weights and once for the bottom."""
    products = 1
    if direction == "backward":
        products = node.needs_backward * (any(node.layer.learns[:1]) + any(node.propagate_down))
    return products * node.layer.multiply_adds(node.bottoms, node.tops)
