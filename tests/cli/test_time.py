import re

from recaffe.backends.cpu import operations
from recaffe.cli import main
from recaffe.layer import Layer, registry
from recaffe.schedule import ops

NET = """
layer { name: "x" type: "DummyData" top: "x" top: "label"
  dummy_data_param { shape { dim: [2, 3, 8, 8] } shape { dim: 2 } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
  convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "y" top: "y" }
layer { name: "full" type: "InnerProduct" bottom: "y" top: "z"
  inner_product_param { num_output: 5 } }
"""
LOSS = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: ["z", "label"] top: "loss" }'


def timed(text, tmp_path, capsys):
    (tmp_path / "net.prototxt").write_text(text)
    assert main(["time", "-model", str(tmp_path / "net.prototxt"), "-iterations", "2"]) == 0
    return capsys.readouterr().err


def test_time_shows_each_step_with_what_was_fused_and_its_rate(tmp_path, capsys):
    log = timed(NET + LOSS, tmp_path, capsys)
    assert "Initial loss: 1.60944" in log
    for direction in ("forward", "backward"):
        assert re.search(rf"conv\+relu {direction}: [\d.e-]+ ms\. [\d.]+ GFLOP/s", log)
        assert re.search(rf"     loss {direction}: [\d.e-]+ ms\.\n", log)
    assert re.search(r"Average Forward-Backward: [\d.]+ ms", log)


def test_time_says_when_there_is_no_backward_pass_to_time(tmp_path, capsys):
    log = timed(NET, tmp_path, capsys)
    assert "No layer needs backward" in log
    assert "Average Backward pass: 0 ms." in log


def marked(log):
    return set(re.findall(r"(\S+ (?:for|back)ward): .*\(not compiled\)", log))


def test_time_marks_nothing_in_a_net_that_is_all_compiled(tmp_path, capsys):
    log = timed(
        NET.replace("DummyData", "Input").replace("dummy_data", "input") + LOSS, tmp_path, capsys
    )
    assert "conv+relu backward" in log
    assert "not compiled" not in log


def test_time_marks_exactly_the_layers_that_are_not_compiled(tmp_path, capsys, monkeypatch):
    """One layer is written on arrays, and one is lowered to an op that has no kernel."""

    class OnArrays(Layer):
        def forward(self, bottom, top):
            top[0].values.assign(bottom[0].values.read())

    monkeypatch.setitem(registry, "OnArrays", OnArrays)
    monkeypatch.delitem(operations._OPERATIONS, ops.Lrn)
    more = """
    layer { name: "own" type: "OnArrays" bottom: "y" top: "a" }
    layer { name: "mish" type: "Mish" bottom: "a" top: "b" }
    layer { name: "lrn" type: "LRN" bottom: "b" top: "c" loss_weight: 1 }
    """
    log = timed(NET + LOSS + more, tmp_path, capsys)
    both = {f"{name} {way}" for name in ("own", "lrn") for way in ("forward", "backward")}
    assert marked(log) == {"x forward"} | both


def test_explain_prints_the_schedule_before_and_after_the_passes(tmp_path, capsys):
    (tmp_path / "net.prototxt").write_text(NET + LOSS)
    assert main(["explain", "-model", str(tmp_path / "net.prototxt"), "-schedule"]) == 0
    before, after = capsys.readouterr().out.split("After the passes")
    assert before.startswith("Before the passes")
    assert re.search(r"op +Map\(formula=\{rectify\(%\d+, inf\)\}\) +# relu forward", before)
    assert "epilogue" not in before and "buffer" not in before
    assert re.search(
        r"op +Convolve\(epilogue=\{rectify\(\(result \+ %\d+\[channel\]\), inf\)\}.* "
        r"# conv\+relu forward\n +-> %\d+: float32 2x4x6x6, channels last, \w+ buffer \d+",
        after,
    )
    assert "# relu forward" not in after
    assert re.search(r"load +%\d+: float32 4x3x3x3, packed, loaded buffer \d+ <- .*conv", after)
    assert re.search(r"-> %\d+: int32 2, plain, \w+ buffer", after)
    for part in (before, after):
        assert "call  x forward, in Python" in part
        assert re.search(r"op +(FilterGradient|ParameterGradients)\(.*# conv backward", part)
