"""The nets to check: small ones that reach each family of kernels, or a user's."""

from collections.abc import Sequence

from recaffe.backends import get_backend
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, load_net
from recaffe.net import Network
from recaffe.selftest.cases import Case

_BATCH = 2


def _layer(kind: str, bottoms: str, top: str, fields: str = "") -> str:
    wiring = "".join(f'bottom: "{bottom}" ' for bottom in bottoms.split())
    return f'layer {{ name: "{top}_{kind}" type: "{kind}" {wiring}top: "{top}" {fields} }}\n'


def _convolution(bottom: str, top: str, outputs: int, fields: str, kind: str = "") -> str:
    settings = f"convolution_param {{ num_output: {outputs} {fields} }}"
    return _layer(kind or "Convolution", bottom, top, settings)


def _pooling(bottom: str, top: str, fields: str) -> str:
    return _layer("Pooling", bottom, top, f"pooling_param {{ {fields} }}")


def _classifier(shape: list[int], body: Sequence[str]) -> str:
    """The body leads from "x" to "last"."""
    shapes = f"shape {{ dim: {shape} }} shape {{ dim: {shape[0]} }}"
    return "".join(
        [
            f'layer {{ name: "input" type: "Input" top: "x" top: "y" input_param {{ {shapes} }} }}',
            *body,
            _layer("InnerProduct", "last", "scores", "inner_product_param { num_output: 10 }"),
            _layer("SoftmaxWithLoss", "scores y", "loss", "include { phase: TRAIN }"),
            _layer("Softmax", "scores", "shares", "include { phase: TEST }"),
        ]
    )


_PLAIN = _classifier(
    [5, 3, 31, 29],
    [
        _convolution("x", "a", 20, "kernel_size: 5 stride: 2"),
        _layer("ReLU", "a", "a"),
        _layer("LRN", "a", "b", "lrn_param { local_size: 5 alpha: 0.1 }"),
        _pooling("b", "c", "pool: MAX kernel_size: 3 stride: 2"),
        _layer("InnerProduct", "c", "last", "inner_product_param { num_output: 70 }"),
        _layer("TanH", "last", "last"),
        _layer("Dropout", "last", "last"),
    ],
)
_RESIDUAL = _classifier(
    [2, 32, 18, 18],
    [
        _convolution("x", "a", 32, "kernel_size: 3 pad: 1 bias_term: false"),
        _layer("BatchNorm", "a", "a"),
        _layer("Scale", "a", "a", "scale_param { bias_term: true }"),
        _layer("ReLU", "a", "a"),
        _convolution("a", "b", 32, "kernel_size: 3 pad: 1 group: 32"),
        _convolution("b", "c", 32, "kernel_size: 1"),
        _layer("Eltwise", "a c", "d"),
        _pooling("d", "e", "pool: AVE kernel_size: 3 pad: 1"),
        _layer("Concat", "d e", "f"),
        _pooling("f", "last", "pool: AVE global_pooling: true"),
    ],
)


def built_in_cases() -> list[Case]:
    plain, residual = (load_net(text) for text in (_PLAIN, _RESIDUAL))
    return [
        *_both_phases("plain", plain),
        *_both_phases("residual", residual),
        Case("plain, SGD steps", plain, pb.TRAIN, solver="SGD"),
    ]


def model_cases(
    path: str, weights: str | None, phases: Sequence[int], level: int, stages: Sequence[str]
) -> list[Case]:
    """With a small batch, since the reference is slow, unless the net's shapes depend on it."""
    whole, cases = load_net(path), []
    for phase in phases:
        definition = _with_small_batch(whole)
        try:
            _build(definition, phase, level, stages)
        except Error:
            definition = whole
        name = "model, " + ("forward" if phase == pb.TEST else "backward")
        if phase == pb.TEST or _build(definition, phase, level, stages).runs_backward:
            cases.append(Case(name, definition, phase, weights, level, stages))
        else:
            cases.append(Case(name, _forced(definition), phase, weights, level, stages))
    return cases


def _build(definition: NetDefinition, phase: int, level: int, stages: Sequence[str]) -> Network:
    backend = get_backend("reference")
    return Network(definition, phase, level, stages, backend=backend, initialize=False)


def _both_phases(name: str, definition: NetDefinition) -> list[Case]:
    return [
        Case(f"{name}, forward", definition, pb.TEST),
        Case(f"{name}, backward", _forced(definition), pb.TRAIN),
    ]


def _forced(definition: NetDefinition) -> NetDefinition:
    forced = load_net(definition)
    forced.param.force_backward = True
    return forced


def _with_small_batch(definition: NetDefinition) -> NetDefinition:
    small = load_net(definition)
    for layer in small.param.layer:
        for field, settings in layer.ListFields():
            if field.name.endswith("_param") and getattr(settings, "batch_size", 0) > _BATCH:
                settings.batch_size = _BATCH
        shapes = [shape.dim for shape in layer.input_param.shape if shape.dim]
        if shapes and len(shapes[0]) == 4 and (batch := shapes[0][0]) > _BATCH:
            for dims in shapes:
                dims[0] = _BATCH if dims[0] == batch else dims[0]
    return small
