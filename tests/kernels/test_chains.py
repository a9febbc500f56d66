"""Convolutions and poolings that run together, band by band."""

import itertools

import numpy as np
import pytest
from support import layers
from support.kernels import Side, assert_agrees

from recaffe.backends.cpu.operations import windows
from recaffe.backends.cpu.passes import chains
from recaffe.backends.cpu.programs import band_plans, bands, links
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import RESULT, Formula, rectify
from recaffe.schedule.values import Value


def some(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_chain(side):
    rng, count = side.rng, int(side.rng.integers(2, 6))
    shape = some(rng, 1, 1, 3), some(rng, 1, 3, 8, 20, 64), *map(int, rng.integers(1, 30, 2))
    x = side.value(side.random(shape))
    for left in reversed(range(count)):
        kind = some(rng, "dense", "dense", "depthwise", "depthwise", ops.MaxPool, ops.AveragePool)
        kernel = some(rng, (1, 1), (3, 3), (3, 3), (2, 2), (5, 5), (1, 3), (4, 1))
        stride = some(rng, (1, 1), (1, 1), (2, 2), (3, 1))
        dilation = some(rng, 1, 1, 2) if isinstance(kind, str) else 1
        spans = [(k - 1) * dilation + 1 for k in kernel]
        pad = tuple(
            max(some(rng, 0, span // 2, span // 2, span - 1), -((size - span) // 2))
            for span, size in zip(spans, shape[2:], strict=True)
        )
        extra = some(rng, 0, 1) if not isinstance(kind, str) else 0
        sizes = [
            (size + 2 * p - span + (s - 1) * extra * (s + p < span)) // s + 1
            for size, p, span, s in zip(shape[2:], pad, spans, stride, strict=True)
        ]
        channels, fields = shape[1], {"window": Window(kernel, stride, pad, (dilation,) * 2)}
        shape = (
            shape[0],
            some(rng, 1, 2, 3, 4, 8, 24, 70, 128) if kind == "dense" else channels,
            *sizes,
        )
        if isinstance(kind, str):
            halves = shape[1] % 2 == channels % 2 == 0
            groups = channels if kind == "depthwise" else some(rng, 1, 1, 1 + halves)
            weights = side.random((shape[1], channels // groups, *kernel), parameter=True)
            weights.assign(weights.read() * (weights.count / shape[1]) ** -0.5)
            kind, fields = ops.Convolve, fields | {"weights": side.value(weights), "groups": groups}
        if left and rng.random() < 0.9:
            shifted = RESULT + side.repeated(side.random(shape[1:2]))
            epilogue = some(rng, None, Formula.of(rectify(shifted, some(rng, 0.0, 0.5), np.inf)))
        else:
            epilogue = some(rng, side.epilogue(shape), Formula.of(abs(RESULT) * 2))
        if left:
            x = side.builder.op(kind, Value.of_shape(*shape), x=x, epilogue=epilogue, **fields)
    y = side.zeros(shape)
    side.run(kind, x=x, y=y, epilogue=epilogue, **fields)
    return (y,)


def longest_runs(chain, joinable, batch, threads):
    cuts = [0, *(index + 1 for index, joins in enumerate(joinable) if not joins), len(chain)]
    return list(itertools.pairwise(cuts))


@pytest.mark.parametrize("planned", [True, False])
def test_chains_of_odd_links(cpu, any_zeros_pay, monkeypatch, planned):
    rng = np.random.default_rng(0)

    def any_plan(chain, batch, threads, most_tasks):
        cut, rows = band_plans.plan(chain, batch, threads, 1), batch * chain[-1].rows
        pieces = cut.units * chain[-1].link.groups
        shares, strips, band = (int(rng.integers(1, min(n, 5) + 1)) for n in (rows, pieces, rows))
        return cut._replace(shares=shares, strips=strips, band_rows=band)

    monkeypatch.setattr(chains, "_goes_on", lambda links, op: True)
    if not planned:
        monkeypatch.setattr(windows, "runs_of", longest_runs)
        monkeypatch.setattr(bands, "plan", any_plan)
    for seed in range(15 if planned else 60):
        assert_agrees(cpu, random_chain, seed + 100 * planned)


@pytest.fixture
def any_zeros_pay(monkeypatch):
    """Whatever the timing says, and even for a vector width that this CPU has to emulate."""
    monkeypatch.setattr(links, "sparse_share", lambda depth, target: 0.7)
    monkeypatch.setattr(windows, "link_of", links.Link)


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize(("channels", "outputs"), [(32, 128), (75, 200), (200, 260)])
def test_leaving_out_zeros_gives_the_bits_of_the_whole_sum(
    cpu, any_zeros_pay, kernel, channels, outputs
):
    """The last image shares its tasks with nearly empty ones, and then with full ones."""
    window = Window((kernel,) * 2, (2, 2), (kernel // 2,) * 2, (1, 1))

    def operation(side, filled=0.02):
        x = side.rng.standard_normal((8, channels, 5, 5))
        keeps = side.rng.random(x.shape) < np.reshape([filled] * 7 + [0.5], (8, 1, 1, 1))
        weights = side.random((outputs, channels, kernel, kernel), parameter=True)
        y, x = side.zeros((8, outputs, 3, 3)), side.given(x * keeps)
        side.convolution(x, weights, window)[0](x=x, y=y, epilogue=side.epilogue(y.shape))
        return (y,)

    assert_agrees(cpu, operation, kernel)
    sparse, dense = (operation(Side(cpu), filled)[0].read_host()[-1] for filled in (0.02, 1))
    assert np.array_equal(sparse, dense)


@pytest.mark.parametrize("odd", [np.nan, np.inf])
@pytest.mark.parametrize("type", ["Convolution", "InnerProduct"])
def test_a_weight_that_is_not_finite_spreads_even_through_zeros(cpu, any_zeros_pay, type, odd):
    fields = {
        "Convolution": "convolution_param { num_output: 128 kernel_size: 1 }",
        "InnerProduct": "inner_product_param { num_output: 128 }",
    }
    case = layers.layer_case(type, fields[type], [(2, 64, 3, 3)], forced=False)
    net = layers.build(case, cpu)
    net.blobs[0].data[...] = 0
    for weight, spreads in ((1, False), (odd, True), (1, False)):
        net.layers[-1].blobs[0].data[5].flat[40] = weight
        net.forward()
        y = np.moveaxis(net.blobs[-1].data, 1, 0)
        assert np.isnan(y[5]).all() == spreads
        assert np.isfinite(np.delete(y, 5, 0)).all()
