"""Cases for int8: ranges as a user may have edited them, and calibration of any net."""

from random import Random

import numpy as np

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.definitions import load_net, parse_net
from recaffe.net import Network
from support import int8_nets
from support.fuzzing import cases, samples
from support.fuzzing.mutations import FLOATS, mutate_message


def ranges(rng: Random, note: cases.Note) -> None:
    """Ranges on layers of any type, with some of their fields changed."""
    net = net_with_ranges(rng)
    for _ in range(rng.choice([0, 1, 1, 2])):
        mutate_message(rng, rng.choice(net.layer).int8_param)
    lean, exports = rng.random() < 0.5, rng.random() < 0.2
    note(f"{net}{lean=} {exports=}")
    cases._check_work(Network(net, caffe.TEST, initialize=False))
    made = caffe.Net(net, caffe.TEST, lean=lean, precision="int8")
    for _ in range(2):
        made.forward(**_inputs(rng, note, made))
    if exports:
        caffe.export_onnx(made, None, "mutant.onnx")


def calibration(rng: Random, note: cases.Note) -> None:
    """What `caffe.quantize` writes must run, so an error from there on is a fault."""
    net = _some_net(rng)
    if rng.random() < 0.3:
        mutate_message(rng, net)
    options = {"calibration": rng.choice(["mse", "minmax"]), "max_error": rng.choice([None, 0.01])}
    note(f"{net}{options}")
    cases._check_work(Network(load_net(net), caffe.TEST, initialize=False))
    exact = caffe.Net(net, caffe.TEST)
    for blob in (blob for blobs in exact.params.values() for blob in blobs):
        blob.data[...] = np.random.default_rng(0).uniform(0.1, 1, blob.shape)
    exact.save("random.caffemodel")
    batches = [_inputs(rng, note, exact) for _ in range(rng.choice([1, 2, 6]))]
    given = batches if exact.inputs else None
    caffe.quantize(net, "random.caffemodel", "mutant.prototxt", given, iterations=2, **options)
    try:
        caffe.Net("mutant.prototxt", caffe.TEST, weights="random.caffemodel", precision="int8")
    except caffe.Error as error:
        raise AssertionError(f"the calibrated net is refused: {error}") from None


def net_with_ranges(rng: Random) -> pb.NetParameter:
    net = _some_net(rng)
    for layer in net.layer:
        for index in range(len(layer.bottom)):
            if rng.random() < 0.7:
                layer.int8_param.range.add(bottom=index, min=rng.choice([0, -2]), max=3)
    return net


def _some_net(rng: Random) -> pb.NetParameter:
    """Most end in an InnerProduct, so that there is something to calibrate."""
    kind = rng.choice([samples.LAYER_NETS] * 3 + [samples.WHOLE_NETS, [int8_nets.MIXED]])
    net = parse_net(rng.choice(cases.without_writers(kind))).param
    for top in list(net.layer[-1].top) * (rng.random() < 0.7):
        product = net.layer.add(name=f"{top}_", type="InnerProduct", bottom=[top], top=[f"{top}_"])
        product.inner_product_param.num_output = 3
    return net


def _inputs(rng: Random, note: cases.Note, net: caffe.Net) -> dict[str, np.ndarray]:
    values = np.random.default_rng(rng.getrandbits(32))
    inputs = {name: values.integers(2, size=net.blobs[name].shape) * 1.0 for name in net.inputs}
    for name, array in inputs.items():
        if array.size and rng.random() < 0.1:
            position, value = rng.randrange(array.size), rng.choice(FLOATS)
            note(f"{name}.flat[{position}] = {value}")
            array.flat[position] = value
    return inputs
