"""Each filler gives its distribution, and refuses what it cannot fill."""

import numpy as np
import pytest
from google.protobuf import text_format

from recaffe.errors import Error
from recaffe.fillers import FILLERS, check_filler, fill
from recaffe.formats import caffe_pb2 as pb

SHAPE = (40, 20, 5, 5)


def filled(text: str, shape=SHAPE) -> np.ndarray:
    filler = text_format.Parse(text, pb.FillerParameter())
    check_filler(filler, shape)
    values = fill(filler, shape, np.random.default_rng(0))
    assert (values.shape, values.dtype) == (shape, np.float32)
    return values


def test_constant_is_the_default_and_starts_at_zero():
    assert not filled("").any()
    assert (filled("value: 0.5") == 0.5).all()


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ('type: "uniform"', 0, 1),
        ('type: "uniform" min: -3 max: -1', -3, -1),
        ('type: "xavier"', -((3 / 500) ** 0.5), (3 / 500) ** 0.5),
        ('type: "xavier" variance_norm: FAN_OUT', -((3 / 1000) ** 0.5), (3 / 1000) ** 0.5),
        ('type: "xavier" variance_norm: AVERAGE', -((3 / 750) ** 0.5), (3 / 750) ** 0.5),
    ],
)
def test_uniform_fillers_span_their_range(text, low, high):
    quantiles = np.quantile(filled(text), [0, 0.25, 0.5, 1])
    expected = low + (high - low) * np.array([0, 0.25, 0.5, 1])
    np.testing.assert_allclose(quantiles, expected, atol=0.01 * (high - low))


@pytest.mark.parametrize(
    ("text", "mean", "std"),
    [
        ('type: "gaussian"', 0, 1),
        ('type: "gaussian" mean: 2 std: 0.1', 2, 0.1),
        ('type: "msra"', 0, (2 / 500) ** 0.5),
        ('type: "msra" variance_norm: FAN_OUT', 0, (2 / 1000) ** 0.5),
    ],
)
def test_normal_fillers_have_their_mean_and_deviation(text, mean, std):
    values = filled(text)
    assert values.mean() == pytest.approx(mean, abs=0.03 * std)
    assert values.std() == pytest.approx(std, rel=0.02)


def test_sparse_keeps_that_many_weights_for_each_input():
    kept = filled('type: "gaussian" sparse: 6') != 0
    assert kept.sum(axis=0).mean() == pytest.approx(6, rel=0.05)


def test_positive_unitball_sums_to_one_for_each_output():
    values = filled('type: "positive_unitball"')
    assert (values > 0).all()
    np.testing.assert_allclose(values.sum(axis=(1, 2, 3)), 1, rtol=1e-5)


@pytest.mark.parametrize("taps", [[1], [0.5, 0.5], [0.5, 1, 0.5], [0.25, 0.75, 0.75, 0.25]])
def test_bilinear_gives_every_pair_of_channels_a_symmetric_kernel(taps):
    values = filled('type: "bilinear"', (2, 3, len(taps), len(taps)))
    assert (values == np.outer(taps, taps)).all()


@pytest.mark.parametrize("kind", [kind for kind in FILLERS if kind != "bilinear"])
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 1, 2, 1, 2)])
def test_any_number_of_axes(kind, shape):
    assert np.isfinite(filled(f'type: "{kind}"', shape)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('type: "Xavier"', "Did you mean 'xavier'"),
        ('type: "he"', "The types are constant, uniform"),
        ('type: "uniform" min: 2', "min, 2, is above its max, 1"),
        ('type: "gaussian" std: -1', "cannot be negative"),
        ('type: "gaussian" sparse: 41', "between 0 and the number of outputs, 40"),
        ('type: "xavier" sparse: 3', "only the gaussian filler"),
        ('type: "bilinear"', "square kernel"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(Error, match=message):
        filled(text, (40, 3))
