"""`caffe selftest` passes what is right, and finds what is not."""

import numpy as np
import pytest

from recaffe import selftest
from recaffe.backends.reference import ReferenceBackend
from recaffe.cli import main
from recaffe.schedule import ops
from recaffe.selftest.machine import Contestant

MODEL = """
input: "x" input_shape { dim: [64, 3, 9, 9] }
layer { name: "a" type: "Convolution" bottom: "x" top: "a" convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "n" type: "BatchNorm" bottom: "a" top: "a" }
layer { name: "r" type: "ReLU" bottom: "a" top: "a" }
layer { name: "p" type: "Pooling" bottom: "a" top: "p" pooling_param { pool: AVE kernel_size: 3 pad: 1 } }
layer { name: "b" type: "InnerProduct" bottom: "p" top: "b" inner_product_param { num_output: 4 } }
"""  # noqa: E501


class Faulty(ReferenceBackend):
    """Its average pooling is spoiled, forward or backward."""

    def __init__(self, spoil, transposed):
        super().__init__()
        self.spoil, self.transposed = spoil, transposed

    def run_op(self, op, frame):
        result = super().run_op(op, frame)
        is_hit = isinstance(op, ops.AveragePool) and op.transposed == self.transposed
        return self.spoil(result) if is_hit else result


def crash(y):
    raise RuntimeError("no kernel image is available")


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    (tmp_path / "net.prototxt").write_text(MODEL, encoding="utf-8")
    monkeypatch.setattr("faulthandler.enable", lambda: None)
    monkeypatch.setenv("CAFFE_CACHE_DIR", str(tmp_path))

    def run(backend):
        present = [Contestant("tried", lambda: backend)]
        monkeypatch.setattr(selftest, "contestants", lambda: (present, []))
        status = main(["selftest", "-model", str(tmp_path / "net.prototxt")])
        text = capsys.readouterr().out
        assert str(tmp_path) not in text
        return status, [line for line in text.splitlines() if "tried" in line]

    return run


def test_rounding_alone_passes(report):
    status, lines = report(ReferenceBackend(np.float64))
    assert status == 0 and len(lines) == 5 and all(" ok " in line for line in lines)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda y: np.roll(y, 1, axis=-1), "arrays differ"),
        (lambda y: y * 1.05, "arrays differ"),
        (lambda y: y * np.nan, "arrays differ"),
        (crash, "no kernel image"),
    ],
)
def test_a_wrong_op_fails_in_every_precision(report, spoil, words, backward):
    status, lines = report(Faulty(spoil, backward))
    assert status == 1
    for line in lines:
        is_wrong = "backward" in line or not backward
        assert ("FAILED" in line and words in line) == is_wrong, line


@pytest.mark.slow
def test_this_machine_passes(monkeypatch, capsys):
    monkeypatch.setattr("faulthandler.enable", lambda: None)
    assert main(["selftest"]) == 0, capsys.readouterr().out
