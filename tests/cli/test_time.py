import re

from recaffe.cli import main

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
