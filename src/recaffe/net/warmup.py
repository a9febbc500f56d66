"""Compiling the kernels of a net's formulas ahead of time, by binding its schedules unrun."""

from collections.abc import Iterator, Sequence
from typing import Any

from recaffe.backends import Backend
from recaffe.backends.protocol import Workspace
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import registry
from recaffe.layers.activations import Activation
from recaffe.net.network import Network
from recaffe.net.scheduling import NO_LAYERS, Request
from recaffe.precision import FLOAT32
from recaffe.schedule.program import Segment

_CONVOLUTION = "Convolution", {"convolution_param": {"num_output": 8, "kernel_size": [1]}}
_UNBIASED = (
    "Convolution",
    {"convolution_param": {"num_output": 8, "kernel_size": [1], "bias_term": False}},
)
_PRODUCT = "InnerProduct", {"inner_product_param": {"num_output": 8}}
_SCALE = "Scale", {"scale_param": {"bias_term": True}}
_REQUIRED = {"Clip": {"clip_param": {"min": 0, "max": 1}}}
_Step = tuple[str, dict[str, Any]]


def compile_formulas(
    source: Any, phase: int, backends: Sequence[Backend], precision: str = FLOAT32
) -> None:
    """For whole passes both ways, apart and together, of the default net and the lean one."""
    for lean in (False, True):
        network = Network(source, phase, lean=lean, precision=precision, initialize=False)
        whole = network.whole_request()
        requests = {Request(whole.forward)} | {
            Request(forward, whole.backward, cleared=cleared)
            for forward in (whole.forward, NO_LAYERS)
            for cleared in (False, True)
        }
        for schedule in map(network.schedule, requests):
            for segment in (part for part in schedule if isinstance(part, Segment)):
                for backend in backends:
                    backend.compile(segment, Workspace()).bind()


def common_nets() -> Iterator[pb.NetParameter]:
    """Small nets with each activation after a convolution, and the chains that most nets have."""
    for name, kind in registry.items():
        if issubclass(kind, Activation) and kind.__module__.startswith("recaffe."):
            yield _chain(_CONVOLUTION, (name, _REQUIRED.get(name, {})), _PRODUCT)
    plain: list[_Step] = [(name, {}) for name in ("BatchNorm", "ReLU", "Dropout")]
    norm, relu, dropout = plain
    residual = ("Eltwise", {"bottom": ["0"]})
    for first in (_CONVOLUTION, _UNBIASED):
        yield _chain(first, norm, _SCALE, relu, first, norm, _SCALE, residual, relu, _PRODUCT)
    yield _chain(_CONVOLUTION, ("PReLU", {}), _PRODUCT, relu, dropout, _PRODUCT)


def _chain(*steps: _Step) -> pb.NetParameter:
    net, last = pb.NetParameter(), "data"
    shapes = [{"dim": [2, 8, 4, 4]}, {"dim": [2]}]
    net.layer.add(name="input", type="Input", top=[last, "label"], input_param={"shape": shapes})
    for index, (name, fields) in enumerate(steps):
        top = str(index) if name in ("Convolution", "InnerProduct", "Eltwise") else last
        layer = net.layer.add(name=str(index), type=name, top=[top], **fields)
        layer.bottom.append(last)
        last = top
    net.layer.add(name="loss", type="SoftmaxWithLoss", bottom=[last, "label"], top=["loss"])
    return net
