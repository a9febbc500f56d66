"""Forks' modules are imported only when a net names one of their types."""

import importlib
import pkgutil
import subprocess
import sys

import caffe
from recaffe import layer as core
from recaffe.layers import forks

SCRIPT = """
import sys
import caffe
from caffe import layers as L

def loaded():
    return [name.rpartition(".")[2] for name in sys.modules if ".layers.forks." in name]

assert "Permute" in caffe.layer_type_list()
n = caffe.NetSpec()
n.x = L.Input(shape={"dim": [1, 2]})
n.y = L.ReLU(n.x)
caffe.Net(n, caffe.TEST)
assert not loaded(), loaded()
n.z = L.Permute(n.y, order=[1, 0])
assert caffe.Net(n, caffe.TEST).blobs["z"].data.shape == (2, 1)
assert "rearrange" in loaded() and "ssd" not in loaded(), loaded()
"""


def test_only_the_family_that_a_net_names_is_imported():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


def test_the_table_has_every_type_under_the_module_that_defines_it():
    for found in pkgutil.iter_modules(forks.__path__, f"{forks.__name__}."):
        importlib.import_module(found.name)
    listed = {name: module for module, names in forks.MODULES.items() for name in names.split()}
    defined = {name: cls.__module__ for name, cls in core.fork_types.items()}
    assert defined == {name: f"recaffe.layers.{module}" for name, module in listed.items()}
    assert not [name for name, cls in core.own_types.items() if ".forks." in cls.__module__]


def test_a_users_layer_may_take_the_name_of_a_forks(monkeypatch):
    class Doubling(caffe.Layer):
        def reshape(self, bottom, top):
            top[0].reshape(*bottom[0].shape)

        def forward(self, bottom, top):
            top[0].data[...] = 2 * bottom[0].data

    monkeypatch.setitem(core.own_types, "Permute", None)  # so that it is gone after the test
    del core.own_types["Permute"]
    caffe.register_layer("Permute", Doubling)
    n = caffe.NetSpec()
    n.x = caffe.layers.Input(shape={"dim": [1]})
    n.y = caffe.layers.Permute(n.x)
    net = caffe.Net(n, caffe.TEST)
    net.blobs["x"].data[...] = 3
    assert net.forward()["y"] == [6]
    assert core.built_in_class("Permute").__name__ == "Permute"
