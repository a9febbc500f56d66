"""What a solver says about common mistakes, and when it keeps quiet."""

import warnings

import pytest
from support.training import write_run

import caffe
from recaffe.cli import main


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edit_net(path, old, new):
    net = path.with_name("net.prototxt")
    assert old in net.read_text()
    net.write_text(net.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("rule", "flag", "state"),
    [('stage: "big"', "-stage=big", 'stage: "big"'), ("min_level: 2", "-level=2", "level: 2")],
)
def test_a_state_that_only_the_train_net_got(tmp_path, capsys, rule, flag, state):
    path = write_run(tmp_path, noisy=False)
    edit_net(path, 'top: "fc"', f'top: "fc" include {{ {rule} }}')
    for command in ("train", "explain"):
        assert main([command, "-solver", str(path), flag]) == 1
        assert f"test_state {{ {state} }}" in capsys.readouterr().err.partition("error: ")[2]
    write_run(tmp_path, noisy=False).write_text(f"{path.read_text()} test_state {{ {state} }}")
    assert main(["train", "-solver", str(path), flag]) == 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"lr_policy": '"step"'}, "needs a stepsize"), ({"lr_policy": '"setp"'}, "Unknown lr_policy")],
)
def test_a_bad_policy_is_refused_before_any_data_is_opened(tmp_path, fields, message):
    path = write_run(tmp_path, **fields)
    edit_net(path, 'source: "db"', 'source: "missing"')
    with pytest.raises(caffe.Error, match=message):
        caffe.get_solver(path)


@pytest.mark.parametrize("policy", [None, '"poly"'])
def test_a_solver_that_only_tests_needs_no_rate(tmp_path, policy):
    solver = caffe.get_solver(write_run(tmp_path, noisy=False, lr_policy=policy, max_iter=0))
    solver.solve()
    assert solver.iter == 0


@pytest.mark.parametrize(("before", "named"), [("num_output: 3", []), ("kernel_size: 3", ["conv"])])
def test_only_a_hidden_layer_of_zeros_draws_a_warning(tmp_path, before, named):
    path = write_run(tmp_path, noisy=False)
    edit_net(path, f'{before} weight_filler {{ type: "xavier" }}', before)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", caffe.CaffeWarning)
        caffe.get_solver(path).step(1)
    assert [str(each.message).split("'")[1] for each in caught] == named
    assert ("all-zero" in str(caffe.explain(path))) == bool(named)


def test_a_last_layer_of_zeros_that_a_relu_would_keep_there(tmp_path):
    path = write_run(tmp_path, noisy=False)
    edit_net(path, 'num_output: 3 weight_filler { type: "xavier" }', "num_output: 3")
    relu = 'layer { name: "last" type: "ReLU" bottom: "fc" top: "fc" }\n'
    edit_net(path, 'layer { name: "loss"', relu + 'layer { name: "loss"')
    with pytest.warns(caffe.CaffeWarning, match="all-zero weights in layer 'fc'"):
        caffe.get_solver(path).step(1)


def test_plot_tells_how_a_script_turns_the_log_on(tmp_path, capsys):
    (tmp_path / "out.txt").write_text("training...\ndone\n")
    assert main(["plot", "out.txt", "-csv", "-"]) == 1
    assert "caffe.init_log()" in capsys.readouterr().err
