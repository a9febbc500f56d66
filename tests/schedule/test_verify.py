"""Every segment is well formed: as lowered, after each shared pass, and after the cpu backend's."""

import numpy as np
import pytest
from support.layers import build, net_case
from support.random_convnets import convnet
from support.random_graphs import wild_graph

from recaffe.backends import get_backend
from recaffe.backends.cpu.passes.orders import choose_orders
from recaffe.formats import caffe_pb2 as pb
from recaffe.net.scheduling import Request
from recaffe.schedule import ops, passes
from recaffe.schedule.attributes import Settings
from recaffe.schedule.formula import RESULT, Formula, per_channel
from recaffe.schedule.program import Segment
from recaffe.schedule.verify import verify
from recaffe.solvers.optimizer import Optimizer

pytestmark = pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")
MOVES = net_case(
    [
        "join Concat: x x -> a",
        "shuffle ShuffleChannel: a -> a; shuffle_channel_param { group: 2 }",
        "slice Slice: a -> y z",
        "before Power: x -> b; power_param { scale: 2 }",
        "alone Concat: b -> b",
        "after Power: b -> b; power_param { shift: 1 }",
        "prior PriorBox: x x -> p; prior_box_param { min_size: 2 }",
        "priors Concat: p p -> q; concat_param { axis: 2 }",
    ],
    {"x": (1, 4, 3, 3)},
)
ROUNDED = (
    "convolution_param { num_output: 4 kernel_size: 1 } int8_param { range { min: -2 max: 2 } }"
)
NARROW = net_case(
    [
        f"first Convolution: x -> a; {ROUNDED}",
        "pool Pooling: a -> b; pooling_param { pool: MAX kernel_size: 2 }",
        f"second Convolution: b -> y; {ROUNDED}",
    ],
    {"x": (1, 4, 3, 3)},
    phase=pb.TEST,
    forced=False,
)


def assert_well_formed(net, request):
    for segment in segments(net.scheduler.lower(request)):
        verify(segment)
    for segment in segments(net.schedule(request)):
        verify(choose_orders(segment)[0])
        placed, places = get_backend("cpu").place(segment)
        verify(placed)
        assert set(places) == set(placed.values())


def requests(net, seed):
    layers, rng = net.all_layers, np.random.default_rng(seed)
    rule, histories = [("sgd", 1), ("adam", 2)][seed % 2]
    update = Optimizer(net, histories).updating(rule, Settings(0.1, clip=rng.choice([-1, 5])))
    yield Request(layers)
    yield Request(backward=layers, cleared=rng.random() < 0.5)
    yield Request(layers, layers, update, cleared=True)
    yield Request(layers, layers, announced=True, adds_loss=True)
    if not net.lean:
        cut = int(rng.integers(1, len(layers)))
        yield Request(layers[cut:], layers[:cut])
        yield Request(update=update)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize(
    "seeds", [range(3), pytest.param(range(3, 150), marks=pytest.mark.slow)], ids=str
)
def test_each_pass_leaves_random_nets_well_formed(seeds, lean, monkeypatch):
    changed = set()

    def checked(rewrite):
        def run(segment):
            verify(segment)
            result = rewrite(segment)
            verify(result)
            if result.ops != segment.ops:
                changed.add(rewrite)
            return result

        return run

    rewrites = passes.PASSES
    monkeypatch.setattr(passes, "PASSES", tuple(map(checked, rewrites)))
    for seed in seeds:
        cases = wild_graph(seed, seed % 2 == 0), convnet(seed, pb.TRAIN), convnet(seed, pb.TEST)
        for net in (build(case, lean=lean) for case in (*cases, MOVES)):
            for request in requests(net, seed):
                assert_well_formed(net, request)
    net = build(NARROW, precision="int8")
    assert_well_formed(net, Request(net.all_layers))
    assert changed == set(rewrites)


def segments(schedule):
    return [part for part in schedule if isinstance(part, Segment)]


def broken_segments():
    lines = ["a InnerProduct: x -> a; inner_product_param { num_output: 2 }", "b TanH: a -> b"]
    net = build(net_case(lines, {"x": (2, 3)}))
    (whole,) = net.scheduler.lower(Request(net.all_layers))
    verify(whole)
    product, bias, tanh = whole.ops
    a, b = bias.y, tanh.y

    def having(*changed, **fields):
        return whole._replace(ops=changed, **fields)

    by_channel = ops.Sum(formula=Formula.of(per_channel(a)), span="channel", y=b)
    return {
        "reads a value that is not yet written": having(product, tanh, bias),
        "writes a value again": having(product, bias, tanh, tanh),
        "stored that nothing writes": having(product, bias),
        "no kind that is folded": having(bias, tanh, constants=(product,)),
        "a constant depends on what changes": having(product, bias, constants=(tanh,)),
        "has no result": having(product, bias, tanh.replace(formula=Formula.of(RESULT + a))),
        "ignores its result": having(product.replace(epilogue=Formula.of(1.0)), bias, tanh),
        "nothing to run over": having(product, bias, by_channel),
    }


def test_each_kind_of_damage_is_noticed():
    for complaint, segment in broken_segments().items():
        with pytest.raises(AssertionError, match=complaint):
            verify(segment)
