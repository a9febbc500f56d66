"""Where llvmlite or executable memory is missing."""

import subprocess
import sys

import numpy as np
import pytest

from recaffe.backends import compiling
from recaffe.data.augment import colors, kernels, resampling
from recaffe.formats import caffe_pb2 as pb

NO_LLVMLITE = "sys.modules['llvmlite'] = None"
# Linux's PR_SET_MDWE, which systemd's MemoryDenyWriteExecute uses.
DENIED = """
import ctypes
if ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, (1, 0, 0, 0))):
    sys.exit(77)
"""
SCRIPT = """
import os, sys, warnings
os.environ.pop("CAFFE_BACKEND", None)
warnings.simplefilter("always")
{denial}
import caffe, numpy as np
from recaffe.cli import main

n = caffe.NetSpec()
n.x = caffe.layers.Input(shape=dict(dim=[2, 3, 4, 4]))
ones = dict(type="constant", value=1)
n.y = caffe.layers.Convolution(n.x, num_output=2, kernel_size=3, weight_filler=ones)
for precision in ("float32", "bfloat16"):
    net = caffe.Net(n, caffe.TEST, precision=precision)
    assert (net.forward(x=np.ones((2, 3, 4, 4)))["y"] == 27).all()
assert caffe.explain(n)
assert main(["warmup"]) == 1
"""


@pytest.mark.parametrize("cause", ["llvmlite cannot be loaded", "executable memory"])
def test_nets_go_on_with_the_reference_and_one_notice(cause):
    denial = DENIED if cause == "executable memory" else NO_LLVMLITE
    if denial is DENIED and sys.platform != "linux":
        pytest.skip("needs Linux")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(denial=denial)], capture_output=True, text=True
    )
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Going on with the reference backend") == 1
    assert "caffe warmup: error: Compiled kernels cannot run here" in done.stderr
    assert done.stderr.count(cause) == 2


def test_a_refusal_of_executable_memory_is_the_cause(monkeypatch):
    def refuse():
        raise PermissionError

    monkeypatch.setattr("llvmlite.binding.check_jit_execution", refuse)
    assert "executable memory" in compiling.why_no_kernels.__wrapped__()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_augmentation_gives_the_same_bits_without_its_kernels(monkeypatch, dtype):
    image = np.random.default_rng(0).integers(0, 256, (3, 61, 47)).astype(dtype)
    region = resampling.Region(-3, 5, 58, 50)
    steps = [("brightness", 20.5), ("hue", -17.3), ("saturation", 1.37), ("contrast", 0.7)]
    steps += [("hue", 17.9)]

    def results():
        planes = image.astype(np.float32)
        colors.recolor(steps, planes)
        yield planes
        for mode in pb.ResizeParameter.Interp_mode.values():
            for size in ((30, 23), (83, 90)):
                yield resampling.resample(image, region, size, mode, np.full((3, 1, 1), 9.0))

    compiled = list(results())
    monkeypatch.setattr(kernels, "why_no_kernels", lambda: "none")
    monkeypatch.delattr(kernels, "_compiled")
    for ours, theirs in zip(results(), compiled, strict=True):
        np.testing.assert_array_equal(ours, theirs)
