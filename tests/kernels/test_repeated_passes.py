"""A net keeps its schedules and bindings between passes. A script must not be able to tell."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recaffe.backends import get_backend
from recaffe.backends.cpu.executable import CpuExecutable
from recaffe.formats.definitions import parse_net
from recaffe.net import Network
from recaffe.settings import set_random_seed


def convolution(name, bottom, outputs, kernel):
    return f"""
    layer {{ name: "{name}" type: "Convolution" bottom: "{bottom}" top: "{name}"
      convolution_param {{ num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2}
      weight_filler {{ type: "xavier" }} bias_filler {{ type: "uniform" }} }} }}
    layer {{ name: "{name}_scale" type: "Scale" bottom: "{name}" top: "{name}" }}
    layer {{ name: "{name}_relu" type: "PReLU" bottom: "{name}" top: "{name}"
      prelu_param {{ channel_shared: true }} }}"""


NET = f"""
    layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: [2, 6, 12, 12] }} }} }}
    {convolution("a", "x", 32, 1)} {convolution("b", "a", 32, 3)} {convolution("c", "a", 5, 1)}
    layer {{ name: "joined" type: "Concat" bottom: ["b", "c", "x"] top: "joined" }}
    layer {{ name: "light" type: "TanH" bottom: "joined" top: "light" }}
    {convolution("d", "light", 43, 3)}
    layer {{ name: "sum" type: "Eltwise" bottom: ["d", "joined"] top: "sum" }}
    layer {{ name: "pool" type: "Pooling" bottom: "sum" top: "pool"
      pooling_param {{ pool: AVE global_pooling: true }} }}
    layer {{ name: "y" type: "InnerProduct" bottom: "pool" top: "y"
      inner_product_param {{ num_output: 4 weight_filler {{ type: "xavier" }} }} }}
"""


def act(network, lean, held, rng):
    """One of the things that scripts do between passes. The draws do not depend on the net."""
    blobs = [network.blobs[0], network.blobs[-1]] if lean else list(network.blobs)
    blobs += [each.blob for each in network.parameters]
    blob, action = blobs[rng.integers(len(blobs))], rng.integers(16)
    if action == 0:
        blob.data[...] *= 1.25
    elif action == 1:
        held.append(blob.data)
    elif action == 2 and held:
        held[-1][...] *= 0.75
    elif action == 3:
        held.clear()
    elif action == 4:
        network.blobs[0].reshape(rng.integers(1, 4), 6, rng.integers(1, 15), 12)
    elif action == 5:
        network.forward(0, int(rng.integers(len(network.nodes))))
    if action == 4 or action > 9:
        network.blobs[0].data[...] = rng.standard_normal(network.blobs[0].dims)


@pytest.mark.parametrize("lean", [False, True])
def test_repeated_passes_follow_whatever_a_script_does(lean, monkeypatch):
    bindings, bind = [], CpuExecutable.bind
    monkeypatch.setattr(CpuExecutable, "bind", lambda self: bindings.append(self) or bind(self))
    results = []
    for name in ("cpu", "reference"):
        set_random_seed(0)
        network = Network(parse_net(NET), 1, lean=lean and name == "cpu", backend=get_backend(name))
        held, rng, seen = [], np.random.default_rng(0), []
        for _ in range(200):
            act(network, lean, held, rng)
            network.forward()
            seen += [array.copy() for array in (network.blobs[-1].data, *held)]
        results.append(seen)
    for result, expected in zip(*results, strict=True):
        np.testing.assert_allclose(result, expected, 0, 1e-4 * np.abs(expected).max())
    assert 0 < len(bindings) < 50


def test_parts_written_into_a_concat_stay_blobs_of_their_own():
    results = []
    for name in ("cpu", "reference"):
        set_random_seed(0)
        network = Network(parse_net(NET), 1, backend=get_backend(name))
        blobs = dict(zip(network.blob_names, network.blobs, strict=True))
        layers = [layer.name for layer in network.layers]
        rng, seen = np.random.default_rng(0), []
        for _ in range(3):
            blobs["x"].data[...] = rng.standard_normal(blobs["x"].dims)
            network.forward()
        if name == "cpu":
            part, whole = (blobs[key].data_storage.current[0] for key in ("b", "joined"))
            assert np.shares_memory(part.array, whole.array)
        blobs["joined"].data[...] = 7
        network.forward(layers.index("joined") + 1)
        seen += [blobs[name].data.copy() for name in ("b", "c", "y")]
        network.forward()
        blobs["x"].data[...] *= 2
        network.forward(0, layers.index("c_relu"))
        seen += [blobs[name].data.copy() for name in ("b", "c", "joined")]
        results.append(seen)
    for result, expected in zip(*results, strict=True):
        np.testing.assert_allclose(result, expected, 0, 1e-4 * np.abs(expected).max())


def test_threads_that_share_weights_prepare_them_only_once():
    def outputs(network):
        network.blobs[0].data[...] = 1
        barrier.wait()
        return [(network.forward(), network.blobs[-1].data.copy())[1] for _ in range(4)]

    barrier, backend = threading.Barrier(4), get_backend("cpu", threads=2)
    for _ in range(10):
        networks = [Network(parse_net(NET), 1, backend=backend) for _ in range(4)]
        for network in networks[1:]:
            network.share_weights(networks[0])
        for parameter in networks[0].parameters:
            parameter.blob.data[...] *= 0.5
        with ThreadPoolExecutor(4) as pool:
            results = np.array(list(pool.map(outputs, networks)))
        assert results.any()
        assert (results == results[0, 0]).all()
