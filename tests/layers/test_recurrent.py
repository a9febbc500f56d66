"""The state of RNN and LSTM across passes. test_against_caffe.py has their numbers."""

import json

import numpy as np
import pytest
from support.layers import (
    assert_close,
    build,
    check_gradients,
    forward,
    layer_case,
    named_blobs,
    net_case,
    put,
    run,
)

from recaffe.errors import CaffeWarning

FIELDS = "recurrent_param { num_output: 3 }"
both = pytest.mark.parametrize("type", ["LSTM", "RNN"])


def sequence(type: str):
    return layer_case(type, FIELDS, [(5, 2, 4), np.array([[0, 0], [1, 1], [1, 1], [1, 0], [1, 1]])])


def feed(net, case, start: int, end: int) -> np.ndarray:
    blobs = named_blobs(net)
    for name, values in case.inputs.items():
        blobs[name].reshape(values[start:end].shape)
        blobs[name].data[...] = values[start:end]
    net.forward()
    return blobs["y0"].data.copy()


@both
def test_a_sequence_may_be_fed_in_parts_of_any_length(type):
    case = sequence(type)
    net = build(case)
    parts = [feed(net, case, start, end) for start, end in ((0, 1), (1, 4), (4, 5))]
    assert_close(np.concatenate(parts), forward(case)[0])


@both
def test_the_carried_state_can_be_saved_and_restored(type):
    case = sequence(type)
    first, second = build(case), build(case)
    feed(first, case, 0, 2)
    second.restore_layers(json.loads(json.dumps(first.state_of_layers())))
    assert_close(feed(second, case, 2, 5), feed(first, case, 2, 5), tolerance=0)


@both
def test_a_new_sequence_forgets_a_state_that_is_not_finite(type):
    case = sequence(type)
    net = build(case)
    put(net, {"x0": np.nan})
    net.forward()
    assert_close(feed(net, case, 0, 5), forward(case)[0])


@both
def test_layers_that_share_weights_use_them_at_every_step(type):
    names = "".join(f' param {{ name: "shared{n}" }}' for n in range(3 if type == "LSTM" else 5))
    lines = [f"{name} {type}: x cont -> {name}; {FIELDS}{names}" for name in "ab"]
    case = net_case(lines, {"x": (4, 2, 3), "cont": np.ones((4, 2), int)})
    assert_close(*forward(case), tolerance=0)
    check_gradients(case)


def test_an_encoder_behind_the_initial_state_is_told_that_it_does_not_learn():
    lines = [
        "encoder InnerProduct: seed -> h0; inner_product_param { num_output: 3 axis: 2 }",
        "decoder RNN: x cont h0 -> y h; recurrent_param { num_output: 3 expose_hidden: true }",
        "loss Reduction: y -> loss; loss_weight: 1",
    ]
    case = net_case(lines, {"seed": (1, 2, 5), "x": (4, 2, 3), "cont": np.ones((4, 2), int)})
    with pytest.warns(CaffeWarning, match="'decoder'.*no gradient reaches the initial state"):
        assert not run(case)["encoder/0.diff"].any()
