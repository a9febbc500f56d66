"""The sections on int8 and bfloat16, and the measure of a detector's accuracy."""

import sys

import numpy as np
import pytest


def test_a_rough_answer_may_be_noisy_but_not_another():
    from benchmarks.answers import check_answer
    from benchmarks.peers import Unavailable

    wanted, other = np.random.default_rng(0).standard_normal((2, 1000))
    check_answer([wanted + 0.1 * other], {"float32": [wanted]}, is_rough=True)
    for answer, is_rough in (wanted + 0.1 * other, False), (other, True):
        with pytest.raises(Unavailable, match="differs from float32's"):
            check_answer([answer], {"float32": [wanted]}, is_rough=is_rough)


def test_bfloat16_is_left_out_with_a_note_where_there_are_no_instructions(tmp_path):
    from benchmarks.bench import Bench
    from benchmarks.files import NetFiles
    from benchmarks.sections import SECTIONS
    from benchmarks.tables import format_results

    bench, files = Bench({}, threads=1, avx2=True), NetFiles("lenet", tmp_path)
    names = ("bfloat16", "train-bfloat16")
    rows = {name: {"lenet": SECTIONS[name].measure(bench, files)} for name in names}
    text = format_results({"setting": {}, "sections": rows, "notes": bench.notes})
    assert "bfloat16 are left out" in text and "|" not in text


def test_an_object_that_either_side_misses_has_no_overlap():
    from benchmarks.accuracy.detectors import _overlaps

    wanted = np.array([[0.9, 0, 0, 10, 10], [0.7, 1, 0, 10, 10], [0.9, 20, 0, 30, 10]])
    found = np.array([[0.85, 0, 0, 10, 8], [0.9, 40, 0, 50, 10], [0.6, 60, 0, 70, 10]])
    assert sorted(_overlaps(found, wanted)) == [0, 0, 0.8]


@pytest.mark.slow
def test_int8_is_raced_against_onnx_runtimes_own_quantiser(tmp_path):
    pytest.importorskip("onnxruntime")
    from benchmarks.bench import Bench
    from benchmarks.files import NetFiles
    from benchmarks.peers import Peer
    from benchmarks.precision import int8

    bench = Bench({"onnxruntime": Peer(sys.executable, "any")}, threads=1, rounds=1, quick=True)
    assert set(int8(bench, NetFiles("lenet", tmp_path))) == {"float32", "recaffe", "onnxruntime"}
