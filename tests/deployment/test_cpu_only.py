"""Scripts that ask for a GPU, on a machine without one."""

import pytest

import caffe
from recaffe import gpus
from recaffe.cli.devices import gpu_ids, use_device
from recaffe.settings import settings

REQUESTS = {
    "mode": caffe.set_mode_gpu,
    "device": lambda: caffe.set_device(3),
    "flag": lambda: gpu_ids("0,1"),
    "all": lambda: gpu_ids("all"),
    "argument": lambda: use_device(1),
}


@pytest.mark.parametrize("ask", REQUESTS.values(), ids=REQUESTS)
def test_the_error_names_the_variable_that_runs_them_on_the_cpu(monkeypatch, ask):
    monkeypatch.setattr(gpus, "find_spec", lambda name: None)
    monkeypatch.setenv("CAFFE_CPU_ONLY", "0")
    with pytest.raises(caffe.Error, match="CAFFE_CPU_ONLY=1"):
        ask()
    monkeypatch.setenv("CAFFE_CPU_ONLY", "1")
    with pytest.warns(caffe.CaffeWarning, match="Running on the CPU"):
        assert not ask()
    assert settings.backend is None
