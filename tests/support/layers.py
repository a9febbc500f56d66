"""The shared checks of a layer, or of any small net.

    case = layer_case("Tile", "tile_param { tiles: 2 }", [(2, 3)])
    (y,) = forward(case)    # compare with a formula; the bottoms are `case.bottoms`
    check_layer(case)       # gradients, backends, repeated passes, in-place use, a lean net

A bottom is given as a shape, which gets seeded normal values, or as an array. An integer array,
such as `labels` makes, is held constant: no gradient is expected for it.
"""

import warnings
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from unittest import mock

import numpy as np
from google.protobuf import text_format

from recaffe.backends import Backend, get_backend
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.schedule import passes
from recaffe.settings import current_backend, set_random_seed, settings

#: Errors are measured against the largest expected value.
FLOAT32_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-6
STEP = 1e-6

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    """Layers in prototxt, and the values of the blobs they read."""

    layers: str
    inputs: Arrays
    phase: int = pb.TRAIN
    seed: int = 0
    #: Values of parameters, by "layer/index". The others get seeded ones.
    parameters: Arrays = field(default_factory=dict)
    #: Whether to force gradients everywhere and feed one into each output, instead of a loss.
    forced: bool = True
    #: The net's `force_backward`, where it is not to follow `forced`.
    force_backward: bool | None = None

    @property
    def bottoms(self) -> list[np.ndarray]:
        return list(self.inputs.values())

    @property
    def text(self) -> str:
        """The whole net."""
        force = self.forced if self.force_backward is None else self.force_backward
        lines = ["force_backward: true"] if force else []
        for name, values in self.inputs.items():
            dims = " ".join(f"dim: {dim}" for dim in values.shape)
            lines.append(
                f'layer {{ name: "{name}" type: "Input" top: "{name}" '
                f"input_param {{ shape {{ {dims} }} }} }}"
            )
        return "\n".join([*lines, self.layers])

    def random(self, key: str, shape: Sequence[int]) -> np.ndarray:
        """Normal float32 values that depend only on the seed and the key, in every NumPy."""
        rng = np.random.RandomState(zlib.crc32(f"{self.seed} {key}".encode()))
        return np.asarray(rng.standard_normal(tuple(shape)), np.float32)


def layer_text(
    name: str, type: str, bottoms: Iterable[str], tops: Iterable[str], fields: str = ""
) -> str:
    blobs = [f'bottom: "{blob}"' for blob in bottoms] + [f'top: "{blob}"' for blob in tops]
    return f'layer {{ name: "{name}" type: "{type}" {" ".join(blobs)} {fields} }}'


def net_case(lines: Iterable[str], inputs: dict, **options) -> Case:
    """A case from lines of `name Type: bottoms -> tops; other fields`, and inputs by name."""
    layers = []
    for line in lines:
        structure, _, fields = line.partition(";")
        head, _, blobs = structure.partition(":")
        bottoms, tops = (side.split() for side in blobs.split("->"))
        layers.append(layer_text(*head.split(), bottoms, tops, fields.strip()))
    case = Case("\n".join(layers), {}, **options)
    for name, given in inputs.items():
        case.inputs[name] = case.random(name, given) if isinstance(given, tuple) else given
    return case


def layer_case(type: str, fields: str, bottoms: Sequence, tops: int = 1, **options) -> Case:
    """One layer called "layer", from bottoms x0, x1, ... to tops y0, y1, ..."""
    inputs = {f"x{index}": given for index, given in enumerate(bottoms)}
    names = " ".join(f"y{index}" for index in range(tops))
    return net_case([f"layer {type}: {' '.join(inputs)} -> {names}; {fields}"], inputs, **options)


def labels(shape: Sequence[int], classes: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(classes, size=tuple(shape))


def exact_backend() -> Backend:
    return get_backend("reference", dtype=np.float64)


def build(case: Case, backend: Backend | None = None, **options) -> Network:
    """The case's net, with its inputs and parameters in place."""
    seeds = settings.seeds
    set_random_seed(case.seed)
    try:
        definition = text_format.Parse(case.text, pb.NetParameter())
        net = Network(definition, case.phase, backend=backend, **options)
    finally:
        settings.seeds = seeds
    put(net, starting_values(case, net))
    return net


def named_blobs(net: Network) -> dict:
    """The net's blobs by name, and the parameters that are not borrowed by "layer/index"."""
    blobs = dict(zip(net.blob_names, net.blobs, strict=True))
    return blobs | {key: parameter.blob for key, parameter in parameters(net).items()}


def parameters(net: Network) -> dict:
    return {
        f"{net.nodes[parameter.layer_index].layer.name}/{parameter.blob_index}": parameter
        for parameter in net.learnable
    }


def starting_values(case: Case, net: Network) -> Arrays:
    """The inputs, and a value for every parameter."""
    values = dict(case.inputs)
    for key, parameter in parameters(net).items():
        values[key] = case.random(key, parameter.blob.dims) / 2
        if net.nodes[parameter.layer_index].layer.type == "BatchNorm":
            values[key] = abs(values[key]) + np.float32(0.5)
    return values | case.parameters


def output_gradients(case: Case, net: Network) -> Arrays:
    """What a forced case feeds into each output."""
    outputs = net.outputs if case.forced else ()
    names = [net.blob_names[index] for index in outputs]
    blobs = named_blobs(net)
    return {name: case.random(f"{name}.diff", blobs[name].dims) for name in names}


def put(net: Network, values: Arrays) -> None:
    blobs = named_blobs(net)
    for key, array in values.items():
        blobs[key].data[...] = array


def forward(case: Case, backend: Backend | None = None) -> list[np.ndarray]:
    """The outputs of a forward pass, in the order of their names."""
    net = build(case, backend)
    net.forward()
    return [net.blobs[index].data.copy() for index in net.outputs]


def run(case: Case, backend: Backend | None = None, **options) -> Arrays:
    """Everything that a forward and a backward pass give; see `both_passes`."""
    return both_passes(case, build(case, backend, **options))


def both_passes(case: Case, net: Network) -> Arrays:
    """The outputs and parameters, and "name.diff" for parameters and non-constant inputs."""
    blobs = named_blobs(net)
    loss = float(net.forward())
    results = {net.blob_names[index]: net.blobs[index].data.copy() for index in net.outputs}
    if not case.forced:
        results["(loss)"] = np.array(loss)
    for name, gradient in output_gradients(case, net).items():
        blobs[name].diff[...] = gradient
    net.backward()
    results |= {key: blobs[key].data.copy() for key in parameters(net)}
    return results | {f"{key}.diff": blobs[key].diff.copy() for key in variables(case, net)}


def one_by_one(case: Case) -> Arrays:
    """Every blob and parameter with its diff, and the loss, from an oracle that optimises nothing.

    Each layer runs in a net of its own, in float64 and without the passes. Plain arrays go from one
    to the next. The whole net is built only for its wiring and its starting values.
    """
    whole = build(case, exact_backend())
    data = {blob: blob.data.copy() for blob in (*whole.blobs, *named_blobs(whole).values())}
    owners = {parameter.blob.data_storage: parameter.blob for parameter in whole.learnable}
    steps, loss = [], 0.0
    with mock.patch.object(passes, "PASSES", ()):
        for node in whole.nodes:
            shared = [owners[blob.data_storage] for blob in node.layer.blobs]
            net = _forward_alone(node, shared, data) if node.layer.type != "Input" else None
            loss += sum(each.weight * data[each.blob].sum() for each in node.losses)
            steps.append((node, shared, net))
        outputs = {whole.blobs[i]: whole.blob_names[i] for i in whole.outputs if case.forced}
        fed = {blob: case.random(f"{outputs[blob]}.diff", data[blob].shape) for blob in outputs}
        diffs = {blob: np.zeros_like(values) for blob, values in data.items()}
        for node, shared, net in reversed(steps):
            for each in node.losses:
                if node.needs_backward or not each.private:
                    diffs[each.blob] = diffs[each.blob] + each.weight
            diffs.update((blob, fed.pop(blob)) for blob in node.tops if blob in fed)
            if net and node.needs_backward:
                _backward_alone(node, shared, net, diffs)
            diffs.update((blob, np.zeros_like(diffs[blob])) for blob in node.silenced)
    results = {"(loss)": np.array(loss)}
    for name, blob in named_blobs(whole).items():
        results |= {name: data[blob], f"{name}.diff": diffs[blob]}
    return results


def _forward_alone(node, shared: list, data: dict) -> Network:
    net = _alone(node, [data[blob] for blob in node.bottoms])
    own = net.nodes[-1]
    for blob, key in zip((*own.bottoms, *own.layer.blobs), (*node.bottoms, *shared), strict=True):
        blob.data[...] = data[key].reshape(blob.dims)
    net.forward(own.layer.index)
    for blob, key in zip(own.tops, node.tops, strict=True):
        data[key] = blob.data.copy()
    for blob, key in zip(own.layer.blobs, shared, strict=True):
        data[key] = blob.data.reshape(key.dims).copy()
    return net


def _backward_alone(node, shared: list, net: Network, diffs: dict) -> None:
    own = net.nodes[-1]
    for blob, key in zip(own.tops, node.tops, strict=True):
        blob.diff[...] = diffs[key]
    net.backward(own.layer.index, own.layer.index)
    for blob, key, wanted in zip(own.bottoms, node.bottoms, node.propagate_down, strict=True):
        if wanted:
            diffs[key] = blob.diff.copy()
    for blob, key, wanted in zip(own.layer.blobs, shared, node.layer.learns, strict=True):
        if wanted:
            diffs[key] = diffs[key] + blob.diff.reshape(key.dims)


def _alone(node, bottoms: Sequence[np.ndarray]) -> Network:
    """A net that ends in a copy of the node's layer. Bottoms that want a gradient are learned."""
    definition = pb.NetParameter(force_backward=True)
    for index, (values, wanted) in enumerate(zip(bottoms, node.propagate_down, strict=True)):
        source = definition.layer.add(name=f"x{index}", top=[f"x{index}"])
        source.type = "Parameter" if wanted else "Input"
        shape = source.parameter_param.shape if wanted else source.input_param.shape.add()
        shape.SetInParent()
        shape.dim.extend(values.shape)
    layer = definition.layer.add()
    layer.CopyFrom(node.layer.param)
    for name in ("include", "exclude", "propagate_down"):
        layer.ClearField(name)
    layer.bottom[:] = [f"x{index}" for index in range(len(bottoms))]
    layer.top[:] = [f"y{index}" for index in range(len(node.tops))]
    layer.loss_weight[:] = [1] * len(node.tops)  # The gradients are written over these.
    net = Network(definition, node.layer.context.phase, backend=exact_backend())
    net.layers[-1].rng.bit_generator.state = node.layer.rng.bit_generator.state
    return net


def assert_as_one_by_one(results: Arrays, case: Case) -> None:
    expected = one_by_one(case)
    assert_same(results, {key: expected[key] for key in results}, case)


def variables(case: Case, net: Network) -> list[str]:
    """The inputs and parameters that should get a gradient."""
    inputs = [name for name, values in case.inputs.items() if values.dtype.kind == "f"]
    learned = [key for key, parameter in parameters(net).items() if parameter.lr_mult]
    return (inputs if case.forced or case.force_backward else []) + learned


def assert_close(actual, expected, tolerance: float = FLOAT32_TOLERANCE, what: str = "", floor=0.0):
    """Equal shapes, and values within `tolerance` of the largest expected one, or of `floor`."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"{what}: shape {actual.shape}, not {expected.shape}"
    allowed = tolerance * max(largest(expected), floor)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, err_msg=what)


def assert_same(actual: Arrays, expected: Arrays, case: Case, tolerance=FLOAT32_TOLERANCE) -> None:
    """Compare the results of two runs.

    A diff that cancels, such as that of a bias before BatchNorm, is rounding noise, and has no
    scale of its own. If it is known to be zero it is measured against the net's largest diff. A
    float32 expectation cannot tell, so no diff is held to a scale below a hundredth of that.
    """
    assert sorted(actual) == sorted(expected), case.text
    diffs = {key: largest(values) for key, values in expected.items() if key.endswith(".diff")}
    scale = max(diffs.values(), default=0.0)
    floors = {key: scale if size < 1e-12 * scale else scale / 100 for key, size in diffs.items()}
    for key, values in expected.items():
        assert_close(actual[key], values, tolerance, f"{key} of\n{case.text}", floors.get(key, 0.0))


def largest(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def check_gradients(case: Case, tolerance: float = GRADIENT_TOLERANCE, **options) -> None:
    """Backward gives the slope that float64 finite differences find, along random directions."""
    net = build(case, exact_backend(), **options)
    blobs, start = named_blobs(net), starting_values(case, net)
    net.forward()  # Random streams exist from here on, so that every pass can draw the same.
    state, weights = net.state_of_layers(), output_gradients(case, net)

    def objective(changed: Arrays) -> float:
        net.restore_layers(state)
        put(net, start | changed)
        loss = float(net.forward())
        fed = sum(float(np.sum(blobs[name].data * weight)) for name, weight in weights.items())
        return fed if case.forced else loss

    noise = 1e-14 / STEP * max(1.0, abs(objective({})))
    net.restore_layers(state)
    put(net, start)
    results = both_passes(case, net)
    for key in variables(case, net):
        values, gradient = start[key].astype(np.float64), results[f"{key}.diff"]
        for attempt in range(2):
            direction = case.random(f"{key}.direction{attempt}", values.shape).astype(np.float64)
            ahead, behind = (objective({key: values + s * STEP * direction}) for s in (1, -1))
            found, given = (ahead - behind) / (2 * STEP), float(np.sum(gradient * direction))
            allowed = tolerance * float(np.linalg.norm(gradient * direction)) + noise
            assert abs(found - given) <= allowed, (
                f"along {key}, backward gives {given} but differences give {found}:\n{case.text}"
            )


def check_backends_agree(case: Case, **options) -> None:
    """The default backend gives what the reference gives in float64."""
    assert_same(run(case, current_backend(), **options), run(case, exact_backend()), case)


def check_second_pass(case: Case) -> None:
    """Another pass overwrites the tops and the bottoms' diffs, and adds to the parameters'."""
    net = build(case)
    net.forward()
    state, start, blobs = net.state_of_layers(), starting_values(case, net), named_blobs(net)
    passes = []
    for _ in range(2):
        net.restore_layers(state)
        put(net, start)
        passes.append(both_passes(case, net))
        for name in case.inputs:
            blobs[name].diff[...] = 7
    summed = {f"{key}.diff" for key in parameters(net)}
    expected = {key: values * (1 + (key in summed)) for key, values in passes[0].items()}
    assert_same(passes[1], expected, case)


def check_in_place(case: Case) -> None:
    """A `layer_case` gives the same when top 0 is bottom 0, if it keeps the shape, and also when a
    later layer overwrites its top."""
    expected = run(case)
    if "y0" not in expected or "x0" not in case.inputs or "loss_weight" in case.layers:
        return
    same = "power_param { scale: 1 }"
    negate = "power_param { scale: -1 }"
    if expected["y0"].shape == case.inputs["x0"].shape:
        layer = case.layers.replace('bottom: "x0"', 'bottom: "z"').replace('top: "y0"', 'top: "z"')
        lines = [layer_text("in", "Power", ["x0"], ["z"], same), layer]
        lines.append(layer_text("out", "Power", ["z"], ["y0"], same))
        assert_same(run(replace(case, layers="\n".join(lines))), expected, case)
    if expected["y0"].shape:
        lines = [case.layers.replace('top: "y0"', 'top: "z"')]
        lines.append(layer_text("over", "Power", ["z"], ["z"], negate))
        lines.append(layer_text("out", "Power", ["z"], ["y0"], negate))
        assert_same(run(replace(case, layers="\n".join(lines))), expected, case)


def check_lean(case: Case) -> None:
    """In the middle of a lean net, where their blobs are fused away or reused, the layers give
    what they give one by one."""
    plain = build(case)
    net = build(embedded := _embedded(case, plain), lean=True)
    streams = {layer.name: layer.rng.bit_generator.state for layer in plain.layers}
    for layer in net.layers:
        if layer.name in streams:
            layer.rng.bit_generator.state = streams[layer.name]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "backward does nothing")
        assert_as_one_by_one(both_passes(embedded, net), case)


def _embedded(case: Case, net: Network) -> Case:
    """The same sums to the last bit, with more layers after each source and before each output.

    Those next to the case's own are maps, which invite fusion. A Concat then needs more memory.
    """
    written = text_format.Parse(case.layers, pb.NetParameter()).layer
    read = {name for layer in written for name in layer.bottom}
    if any(read.intersection(layer.top) for layer in written if layer.bottom):
        return case  # It has inner blobs of its own.
    lines = []

    def add(type: str, bottoms: list, tops: list, fields: str = "") -> None:
        lines.append(layer_text(f"extra {len(lines)}", type, bottoms, tops, fields))

    def enter(name: str) -> None:
        add("Power", [name], [f"{name} half"], "power_param { scale: 0.5 }")
        add("Power", [f"{name} half"], [f"{name} inner"], "power_param { scale: 2 }")

    for name in case.inputs:
        enter(name)
    for layer in written:
        sources = [] if layer.bottom else [name for name in layer.top if name in read]
        layer.bottom[:] = [f"{name} inner" for name in layer.bottom]
        layer.top[:] = [name if name in sources else f"{name} inner" for name in layer.top]
        if case.forced:  # The gradient that is fed in replaces the weight, so that moves too.
            layer.loss_weight[:] = [0] * len(layer.top)
        lines.append(f"layer {{ {text_format.MessageToString(layer, as_one_line=True)} }}")
        for name in sources:
            enter(name)
    for index in net.outputs:
        name, weight = net.blob_names[index], net.blob_loss_weights[index] * case.forced
        halves = [f"{name} outer"] * 2
        add("Power", [f"{name} inner"], halves[:1], "power_param { scale: 0.5 }")
        if net.blobs[index].dims:
            add("Concat", halves, [f"{name} twice"], "concat_param { axis: 0 }")
            halves = [f"{name} first", f"{name} second"]
            add("Slice", [f"{name} twice"], halves, "slice_param { axis: 0 }")
        add("Eltwise", halves, [name], f"loss_weight: {weight}")
    return replace(case, layers="\n".join(lines))


def check_layer(case: Case, gradients: bool = True, tolerance: float = GRADIENT_TOLERANCE) -> None:
    """Every check of a `layer_case`. Without `gradients`, backward need not be the true slope."""
    if gradients:
        check_gradients(case, tolerance)
    check_backends_agree(case)
    check_second_pass(case)
    check_in_place(case)
    check_lean(case)
