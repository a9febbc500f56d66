"""What `caffe.quantize` writes and reports, against nets that are run through the public calls."""

import numpy as np
import pytest
from support.int8_nets import (
    INPUT,
    MIXED,
    PLAIN,
    batches,
    conv,
    layer,
    linear,
    make,
    normalized,
    relu,
    run,
)

import caffe
from recaffe.formats.definitions import load_net
from recaffe.layer import registry
from recaffe.quantize.ranges import Histogram


def test_the_report_has_the_error_that_a_user_finds_on_the_samples_kept_out(tmp_path):
    files, samples = make(tmp_path, MIXED), batches(10)
    before = files.weights.read_bytes()
    report = caffe.quantize(*files, samples)
    assert (report.calibrated_on, report.kept_out) == (16, 4)
    assert report.outputs == {"fc": pytest.approx(files.error(samples[4::5]), rel=1e-3)}
    assert 0 < files.error(batches(5, seed=2)) < 0.03
    rows = {row.name: row for row in report.layers}
    assert list(rows) == ["stem", "dw", "pw", "sum", "max", "side", "both", "last", "mean", "fc"]
    assert 0 < rows["last"].own_error < rows["last"].error < 0.1
    assert all(name in str(report) for name in rows)
    assert files.weights.read_bytes() == before
    exact = files.net("float32", files.prototxt)
    np.testing.assert_array_equal(run(files.net("float32"), samples[0]), run(exact, samples[0]))


def test_minmax_takes_the_extremes_of_each_version_of_a_blob_but_not_of_those_kept_out(tmp_path):
    text = INPUT + conv("a", "data") + conv("early", "a") + relu("a") + conv("late", "a")
    files, samples = make(tmp_path, text), batches(5)
    samples[4] *= 3
    with pytest.warns(caffe.CaffeWarning, match="is off by"):
        caffe.quantize(*files, samples, calibration="minmax")
    files.prototxt.write_text(INPUT + conv("a", "data"))
    a = run(files.net("float32", files.prototxt), np.concatenate(samples[:4]))
    ranges = files.ranges()
    assert ranges["a"][0] == pytest.approx((np.min(samples[:4]), np.max(samples[:4])))
    assert ranges["early"][0] == pytest.approx((a.min(), a.max()), rel=1e-5)
    assert ranges["late"][0] == pytest.approx((0, a.max()), rel=1e-5)


def test_blobs_that_hold_the_same_values_share_a_range_and_the_last_addend_has_none(tmp_path):
    files = make(tmp_path, MIXED)
    caffe.quantize(*files, batches(5))
    ranges = files.ranges()
    assert list(ranges) == ["stem", "dw", "pw", "sum", "side", "last", "mean", "fc"]
    assert ranges["sum"] == ranges["dw"]
    assert ranges["side"] == ranges["last"]


def test_a_narrow_blob_does_not_share_a_wide_range_and_results_are_not_rounded(tmp_path):
    text = INPUT + conv("a", "data") + conv("b", "data") + layer("both", "Concat", "a b")
    text += conv("wide", "both") + conv("narrow", "a") + layer("sum", "Eltwise", "wide narrow")

    def widen(params):
        params["b"][0].data[...] *= 20

    files = make(tmp_path, text, widen)
    caffe.quantize(*files, batches(5))
    ranges = files.ranges()
    assert ranges["wide"][0][1] > 10 * ranges["narrow"][0][1]
    assert "sum" not in ranges


def test_a_spike_in_one_sample_is_clipped(tmp_path):
    files, samples, errors = make(tmp_path, PLAIN), batches(10), {}
    caffe.quantize(*files, samples)
    without_it = files.error(batches(5, seed=2))
    samples[0][0, 0, 3, 3] = 60
    for calibration in ("mse", "minmax"):
        caffe.quantize(*files, samples, calibration=calibration)
        assert list(files.ranges()) == ["a", "b", "fc"]
        errors[calibration] = files.error(batches(5, seed=2))
    assert errors["mse"] < 1.3 * without_it < errors["minmax"] / 2


@pytest.mark.parametrize("spike", [0, 1e3, -1e6])
def test_only_outliers_are_clipped(spike):
    histogram, values = Histogram(clips=True), batches(1, (20, 500))[0]
    values[3, 7] = spike
    histogram.add(values)
    found = histogram.best_range()
    assert -6 < found.low < -3 and 3 < found.high < 6
    assert spike or found == (values.min(), values.max())


def test_a_range_from_few_values_has_room_for_the_next_input():
    histogram = Histogram(clips=True)
    histogram.add(np.float32([[-1, 3], [-4, 2], [0, 4]]))
    assert histogram.best_range() == (-6, 5)


def test_bias_correction_cancels_the_mean_error_of_rounded_weights(tmp_path):
    def lose_the_small_weights(params):
        params["b"][0].data[...] = 0.003
        params["b"][0].data[:, 0, 0, 0] = 1

    text = INPUT + conv("a", "data", 32) + relu("a") + conv("b", "a", kernel=1)
    files = make(tmp_path, text, lose_the_small_weights)
    caffe.quantize(*files, batches(10))
    plain = load_net(files.output).param
    for each in plain.layer:
        each.int8_param.ClearField("bias_correction")
    x = np.concatenate(batches(20, seed=2))
    exact = run(files.net("float32"), x)
    with_it, without = (run(files.net(source=each), x) - exact for each in (None, plain))
    assert np.abs(with_it.mean((0, 2, 3))).max() < 0.1 * np.abs(without.mean((0, 2, 3))).min()


def _uneven(factor):
    """One channel of `a` takes up the range, and `b` undoes that."""

    def change(params):
        for blob in params["a"]:
            blob.data[0] *= factor
        params["b"][0].data[:, 0] /= factor

    return change


def test_max_error_leaves_the_harmful_layer_in_float32_and_no_other(tmp_path):
    files, samples = make(tmp_path, PLAIN, _uneven(12)), batches(10)
    assert caffe.quantize(*files, samples).error > 0.04
    report = caffe.quantize(*files, samples, max_error=0.04)
    assert list(files.ranges()) == ["a", "fc"]
    assert [row.name for row in report.layers if row.remark] == ["b"]
    assert report.error == pytest.approx(files.error(samples[4::5]), rel=1e-3)
    assert report.error <= 0.04


def test_a_bound_that_no_layer_meets_gives_a_net_that_runs_in_float32(tmp_path):
    files = make(tmp_path, PLAIN)
    with pytest.warns(caffe.CaffeWarning, match="every layer"):
        assert caffe.quantize(*files, batches(5), max_error=1e-9).error == 0
    assert files.error(batches(1)) < 1e-6


def test_a_ruinous_layer_is_left_in_float32_unasked(tmp_path):
    files = make(tmp_path, PLAIN, _uneven(1000))
    report = caffe.quantize(*files, batches(5))
    assert list(files.ranges()) == ["a", "fc"]
    assert "its own error would be" in str(report) and report.error < 0.05


def test_shared_weights_and_layers_of_another_phase_go_through_caffe_dnn(tmp_path):
    twins = (conv("b", "a") + conv("c", "b")).replace(
        "convolution_", 'param { name: "w" } convolution_'
    )
    training = layer("extra", "ReLU", "c", "include { phase: TRAIN }")
    files, samples = make(tmp_path, INPUT + conv("a", "data") + twins + training), batches(5)
    report = caffe.quantize(*files, samples)
    assert "extra" in files.output.read_text()
    net = caffe.dnn.readNetFromCaffe(str(files.output), str(files.weights), precision="int8")
    net.setInput(samples[4])
    exact = run(files.net("float32", files.prototxt), samples[4])
    error = np.linalg.norm(net.forward() - exact) / np.linalg.norm(exact)
    assert 0 < error == pytest.approx(report.error, rel=1e-3)


def test_old_ranges_are_replaced(tmp_path):
    files = make(tmp_path, PLAIN)
    caffe.quantize(*files, [9 * x for x in batches(5)])
    caffe.quantize(files.output, files.weights, tmp_path / "again.prototxt", batches(5))
    caffe.quantize(*files, batches(5))
    assert (tmp_path / "again.prototxt").read_text() == files.output.read_text()


def test_a_layer_that_decides_is_measured_at_its_bottoms_and_does_not_disturb_later_ones(tmp_path):
    text = INPUT + conv("a", "data") + normalized("a") + linear("scores", "a", 30)
    text += layer("best", "ArgMax", "scores", "argmax_param { axis: 1 top_k: 30 }")
    files = make(tmp_path, text + linear("after", "best") + layer("end", "ArgMax", "after"))
    report = caffe.quantize(*files, batches(5))
    assert list(report.outputs) == ["scores", "after"]
    assert 0 < report.error < 0.05


def test_a_python_layer_may_work_in_place(tmp_path, monkeypatch):
    monkeypatch.setitem(registry, "QuantizeTestDouble", None)  # So that it is gone afterwards.
    del registry["QuantizeTestDouble"]

    @caffe.register_layer("QuantizeTestDouble")
    class Double(caffe.Layer):
        def reshape(self, bottom, top):
            pass

        def forward(self, bottom, top):
            bottom[0].data[...] *= 2

    double = layer("double", "QuantizeTestDouble", "a", top="a")
    files, samples = (
        make(tmp_path, INPUT + conv("a", "data") + double + linear("fc", "a")),
        batches(5),
    )
    assert caffe.quantize(*files, samples).error == pytest.approx(
        files.error(samples[4:]), rel=1e-3
    )
