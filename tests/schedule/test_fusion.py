"""Any elementwise layer is fused into any producer, and gives what the two give one by one."""

import functools

import numpy as np
import pytest
from support import layers
from support.layers import assert_as_one_by_one, both_passes, build, layer_case, net_case

from recaffe.backends.cpu.operations import windows
from recaffe.backends.cpu.programs import winograd_cost
from recaffe.net.scheduling import Request, Scheduler
from recaffe.schedule import ops
from recaffe.schedule.passes import fusion

pytestmark = pytest.mark.filterwarnings("ignore:backward does nothing")
IMAGE = (2, 19, 7, 9)


def filtering(type, fields):
    return type, f"convolution_param {{ {fields} }}", ops.Convolve


#: The layer's type and fields, and the op that must take the epilogue.
PRODUCERS = {
    "direct": filtering("Convolution", "num_output: 21 kernel_size: 3 stride: 2"),
    "1x1": filtering("Convolution", "num_output: 37 kernel_size: 1"),
    "grouped": filtering("Convolution", "num_output: 57 group: 19 kernel_size: 2"),
    "depthwise": filtering("Convolution", "num_output: 19 group: 19 kernel_size: 3 pad: 1"),
    "Winograd": filtering("Convolution", "num_output: 21 kernel_size: 3 pad: 1"),
    "deconvolution": filtering("Deconvolution", "num_output: 5 kernel_size: 4 stride: 2 pad: 1"),
    "InnerProduct": ("InnerProduct", "inner_product_param { num_output: 23 }", ops.MatrixProduct),
    "max": ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", ops.MaxPool),
    "average": ("Pooling", "pooling_param { pool: AVE kernel_size: 3 pad: 1 }", ops.AveragePool),
    "BatchNorm": ("BatchNorm", "", ops.BatchNorm),
    "LRN": ("LRN", "lrn_param { alpha: 0.5 }", ops.Lrn),
    "Normalize": ("Normalize", "norm_param { across_spatial: false }", ops.Normalize),
    "Softmax": ("Softmax", "", ops.Softmax),
}
FOLLOWERS = {
    "TanH": "TanH: a -> y",
    "Swish": "Swish: a -> y",
    "Mish": "Mish: a -> y",
    "product": "Eltwise: other a -> y; eltwise_param { operation: PROD }",
    "PReLU": "PReLU: a -> y",
    "Scale": "Scale: a -> y; scale_param { bias_term: true }",
    "gate": "Scale: a gates -> y; scale_param { axis: 0 }",
}


def case_of(producer, follower, **options):
    type, fields, _ = PRODUCERS[producer]
    first = f"producer {type}: x -> a; {fields}"
    alone = build(net_case([first], {"x": IMAGE}))
    shape, line = alone.blobs[-1].dims, f"follower {follower}"
    others = {name: size for name, size in (("other", shape), ("gates", shape[:2])) if name in line}
    # Small weights keep the activations away from where they are flat.
    weights = [blob.dims for blob in alone.layers[-1].blobs if len(blob.dims) > 1]
    case = net_case([first, line], {"x": IMAGE} | others, **options)
    for dims in weights:
        case.parameters["producer/0"] = case.random("weights", dims) * np.prod(dims[1:]) ** -0.5
    return case


@functools.cache
def inference(producer, follower):
    """A case and its answer, which serve every vector width."""
    case = case_of(producer, follower, forced=False)
    return case, layers.one_by_one(case)["y"]


def fused_layers(net, request):
    """For each op that has an epilogue, its kind and the names of its layers."""
    return [
        (type(op), [net.layers[index].name for index in op.layers])
        for segment in net.schedule(request)
        for op in segment.ops
        if isinstance(op, ops.Producer) and op.epilogue is not None
    ]


@pytest.fixture
def winograd_runs(monkeypatch):
    """Winograd's method is used wherever it applies."""
    runs, launch = [], windows._launch_winograd
    monkeypatch.setattr(
        winograd_cost,
        "choose",
        lambda target, geometry, *_: next(
            iter(winograd_cost.fitting_schemes(geometry.window)), None
        ),
    )
    monkeypatch.setattr(windows, "_launch_winograd", lambda *a: runs.append(1) or launch(*a))
    return runs


@pytest.mark.parametrize("producer", PRODUCERS)
def test_each_elementwise_layer_is_an_epilogue_of_each_producer(cpu, winograd_runs, producer):
    for follower in FOLLOWERS.values():
        case, expected = inference(producer, follower)
        net = build(case, cpu, lean=True)
        ((kind, names),) = fused_layers(net, Request(net.all_layers)) or scale_in_norm(net)
        assert (kind, names) == (PRODUCERS[producer][2], ["producer", "follower"]), follower
        net.forward()
        layers.assert_close(net.blobs[-1].data, expected, what=case.text)
    assert bool(winograd_runs) == (producer == "Winograd")


def scale_in_norm(net):
    """BatchNorm takes a Scale as operands of its own."""
    (segment,) = net.schedule(Request(net.all_layers))
    norms = [op for op in segment.ops if isinstance(op, ops.BatchNorm) and op.scale is not None]
    return [(type(op), [net.layers[index].name for index in op.layers]) for op in norms]


@pytest.mark.parametrize(
    "producer", ["direct", "depthwise", "InnerProduct", "max", "average", "LRN"]
)
def test_a_slope_is_an_epilogue_of_the_gradient_above_it(cpu, producer):
    type, fields, _ = PRODUCERS[producer]
    shape = (3, 19) if producer == "InnerProduct" else IMAGE
    case = net_case(["tanh TanH: x -> a", f"producer {type}: a -> y; {fields}"], {"x": shape})
    net = build(case, cpu, lean=True)
    ((_, names),) = fused_layers(net, Request(backward=net.all_layers))
    assert names == ["producer", "tanh"]
    assert_as_one_by_one(both_passes(case, net), case)


def test_every_kind_of_producer_is_tried():
    tried = {kind for _, _, kind in PRODUCERS.values()} | {ops.MaxPoolGradient}
    narrow = {ops.NarrowConvolve, ops.NarrowAverage}  # Theirs are in tests/kernels/test_narrow.py.
    assert tried == set(ops.Producer.__subclasses__()) - narrow


@pytest.mark.parametrize(("top", "is_fused"), [("a", True), ("y", False)])
def test_a_default_net_fuses_only_what_scripts_cannot_see(top, is_fused):
    case = case_of("direct", f"TanH: a -> {top}", forced=False)
    net = build(case)
    ((_, names),) = fused_layers(net, Request(net.all_layers))
    assert ("follower" in names) == is_fused
    net.forward()
    assert_as_one_by_one({"a": layers.named_blobs(net)["a"].data}, case)


def test_the_oracle_sees_a_pass_that_goes_wrong_everywhere(monkeypatch):
    """Two nets that were both optimised would agree."""
    build_op = fusion._Group.op
    monkeypatch.setattr(fusion._Group, "op", lambda self: build_op(self._replace(term=-self.term)))
    case = case_of("direct", "TanH: a -> a")
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_as_one_by_one(layers.run(case), case)


def test_the_check_of_lean_nets_sees_a_blob_that_backward_needed(monkeypatch):
    case = layer_case("Swish", "", [(3, 5)])
    layers.check_lean(case)
    monkeypatch.setattr(Scheduler, "unobserved", lambda self, request: self.visibility(request)[0])
    layers.check_backends_agree(case)
    with pytest.raises(AssertionError, match=r"x0\.diff"):
        layers.check_lean(case)
