"""What the author of a layer writes is run in every pass, whatever is compiled around it."""

import numpy as np
import pytest
from support.configurations import GENERATORS, configuration
from support.layers import (
    assert_as_one_by_one,
    assert_close,
    assert_same,
    both_passes,
    build,
    named_blobs,
    net_case,
    one_by_one,
    put,
    run,
)

from recaffe.layer import Layer, registry

pytestmark = pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")
both_modes = pytest.mark.parametrize("lean", [False, True])
CONVOLUTION = "convolution_param { num_output: 5 kernel_size: 3 pad: 1 }"
FIELDS = {"ReLU": "", "Scale": "scale_param { bias_term: true }", "Convolution": CONVOLUTION}
X = (2, 3, 4, 6)


def between_convolutions(*middle, **options):
    lines = [f"conv Convolution: x -> a; {CONVOLUTION}", *middle]
    top = lines[-1].partition(";")[0].split()[-1]
    lines += [f"tanh TanH: {top} -> {top}", f"last Convolution: {top} -> y; {CONVOLUTION}"]
    case = net_case(lines, {"x": X}, **options)
    case.parameters["conv/0"] = case.random("small", (5, 3, 3, 3)) / 16
    return case


def assert_follows(net, case, equivalent, keys):
    """Over several passes on new inputs, the net gives what stock layers give one by one."""
    for number in range(4):
        case.inputs["x"] = equivalent.inputs["x"] = case.random(f"pass {number}", X)
        put(net, case.inputs)
        net.clear_param_diffs()
        if case.forced:
            results = both_passes(case, net)
        else:
            net.forward()
            results = {"y": named_blobs(net)["y"].data}
        expected = one_by_one(equivalent)
        for key in keys:
            assert_close(results[key], expected[key], what=f"{key} in pass {number}")


@both_modes
@pytest.mark.parametrize("top", ["a", "b"])
def test_a_layer_that_works_on_the_host_is_fresh_in_every_pass(lean, top):
    class Square(Layer):
        def forward(self, bottom, top):
            top[0].values.assign_host(bottom[0].values.read_host() ** 2)

        def backward(self, top, propagate_down, bottom):
            x, dy = bottom[0].values.read_host(), top[0].gradient.read_host()
            bottom[0].gradient.assign_host(2 * x * dy)

    case = between_convolutions(f"own Square: a -> {top}")
    equivalent = between_convolutions(f"own Power: a -> {top}; power_param {{ power: 2 }}")
    net = build(case, lean=lean, types={"Square": Square})
    assert_follows(net, case, equivalent, ["y", "x.diff", "conv/0.diff", "last/0.diff"])


@both_modes
@pytest.mark.parametrize("top", ["a", "b"])
@pytest.mark.parametrize("base", FIELDS)
def test_a_subclass_that_replaces_forward_is_obeyed(base, top, lean):
    class Own(registry[base]):
        def forward(self, bottom, top):
            top[0].values.assign(1 - bottom[0].values.read())

    case = between_convolutions(f"own Own: a -> {top}; {FIELDS[base]}", forced=False)
    line = f"own Power: a -> {top}; power_param {{ scale: -1 shift: 1 }}"
    net = build(case, lean=lean, types={"Own": Own})
    assert_follows(net, case, between_convolutions(line, forced=False), ["y"])


@both_modes
@pytest.mark.parametrize("top", ["a", "b"])
@pytest.mark.parametrize("base", FIELDS)
def test_a_subclass_that_extends_both_passes_is_obeyed(base, top, lean):
    class Own(registry[base]):
        def forward(self, bottom, top):
            super().forward(bottom, top)
            top[0].values.assign(top[0].values.read() * 0.5)

        def backward(self, top, propagate_down, bottom):
            top[0].gradient.assign(top[0].gradient.read() * 0.5)
            super().backward(top, propagate_down, bottom)

    case = between_convolutions(f"own Own: a -> {top}; {FIELDS[base]}")
    halve = f"halve Power: {top} -> {top}; power_param {{ scale: 0.5 }}"
    equivalent = between_convolutions(f"own {base}: a -> {top}; {FIELDS[base]}", halve)
    net = build(case, lean=lean, types={"Own": Own})
    own = [f"own/{index}.diff" for index in range(len(net.layers[2].blobs))]
    assert_follows(net, case, equivalent, ["y", "x.diff", "conv/0.diff", *own])


@both_modes
@pytest.mark.parametrize("base", FIELDS)
def test_a_subclass_that_only_watches_forward_still_learns(base, lean):
    seen = []

    class Own(registry[base]):
        def forward(self, bottom, top):
            seen.append(np.abs(bottom[0].values.read_host()).sum())
            super().forward(bottom, top)

    case, equivalent = (
        between_convolutions(f"own {type}: a -> a; {FIELDS[base]}") for type in ("Own", base)
    )
    net = build(case, lean=lean, types={"Own": Own})
    assert_follows(net, case, equivalent, ["y", "x.diff", "conv/0.diff"])
    assert len(seen) == len(set(seen)) == 4


@pytest.mark.parametrize("name", GENERATORS)
def test_every_stock_layer_works_under_a_subclass_that_calls_it(name):
    type = name.partition("/")[0]

    class Own(registry[type]):
        def forward(self, bottom, top):
            super().forward(bottom, top)

    case = configuration(name, 0)
    assert_same(run(case, types={type: Own}), run(case), case)


def test_a_frozen_convolution_works_under_a_subclass():
    class Own(registry["Convolution"]):
        def forward(self, bottom, top):
            super().forward(bottom, top)

    fields = f"{CONVOLUTION} param {{ lr_mult: 0 }} param {{ lr_mult: 0 }}"
    lines = ["scale Scale: x -> a", f"own Convolution: a -> y; {fields} loss_weight: 1"]
    case = net_case(lines, {"x": X}, forced=False)
    assert_as_one_by_one(run(case, types={"Convolution": Own}), case)
