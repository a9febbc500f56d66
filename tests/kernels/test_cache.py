import os
import platform
import subprocess
import sys
import tempfile

import pytest

from recaffe.backends.cpu.jit import cache, compiler
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.target import Target, host_target, related_targets
from recaffe.backends.cpu.kernels import maps
from recaffe.backends.cpu.warmup import every_function
from recaffe.schedule import formula as f
from recaffe.schedule.values import Value

SCRIPT = """
import numpy as np
from recaffe.backends import get_backend
print(get_backend("cpu").matmul(np.ones((1, 3), "f"), np.ones((2, 3), "f").T).sum())
"""
NET = """
layer { type: "Input" top: "x" top: "label" input_param { shape { dim: [2, 3, 9, 9] } shape { dim: 2 } } }
layer { name: "a" type: "Convolution" bottom: "x" top: "a" convolution_param { num_output: 32 kernel_size: 3 } }
BODY
layer { name: "b" type: "InnerProduct" bottom: "a" top: "b" inner_product_param { num_output: 4 } }
layer { type: "SoftmaxWithLoss" bottom: "b" bottom: "label" top: "loss" }
"""  # noqa: E501
IN_PLACE = 'layer { type: "%s" bottom: "a" top: "a" }'
COMMON, UNUSUAL = IN_PLACE % "ReLU", IN_PLACE % "Mish" + IN_PLACE % "TanH"
PASSES = """
import sys, caffe
for phase in (caffe.TRAIN, caffe.TEST):
    for lean in (False, True):
        net = caffe.Net(sys.argv[1], phase, lean=lean)
        for _ in range(2):
            net.forward()
            net.backward()
print(6.0)
"""


def start(cache, *arguments):
    variables = {name: value for name, value in os.environ.items() if "GLOG" not in name}
    return subprocess.Popen(
        [sys.executable, *(arguments or ("-c", SCRIPT))],
        env=variables | {"CAFFE_CACHE_DIR": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def compiled(process):
    """Whether the script, which must give the right answer, said that it was compiling."""
    output, errors = process.communicate()
    assert output == "6.0\n", errors
    return "compiling" in errors


def test_processes_race_to_fill_the_cache_and_mend_it_when_it_is_damaged(tmp_path):
    assert any([compiled(process) for process in [start(tmp_path) for _ in range(3)]])  # noqa: C419
    assert not compiled(start(tmp_path))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    for index, path in enumerate(files):
        content = path.read_bytes()
        path.write_bytes(content[:-9] if index % 2 else content[:200] + b"?" + content[201:])
    assert compiled(start(tmp_path))
    assert not compiled(start(tmp_path))


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path, monkeypatch):
    for name in ("TMPDIR", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "file").touch()
    output, errors = start(tmp_path / "file" / "cache").communicate()
    assert output == "6.0\n" and "CAFFE_CACHE_DIR" in errors and "happens once" not in errors
    assert not compiled(start(tmp_path / "file" / "cache"))
    warmup = start(tmp_path / "file" / "cache", "-m", "caffe", "warmup")
    assert "cannot write to the kernel cache" in warmup.communicate()[1]
    assert warmup.returncode == 1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX's owners and modes")
@pytest.mark.parametrize("fault", ["open", "link", "foreign", "swappable"])
def test_no_code_is_taken_from_a_temporary_folder_that_others_can_change(
    tmp_path, monkeypatch, capsys, fault
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CAFFE_CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    root = cache.writable_root(host_target())
    assert root.parent == tmp_path.resolve()
    if fault == "link":
        root.symlink_to(root.rename(tmp_path / "elsewhere"))
    elif fault == "foreign":
        other = os.geteuid() + 1
        root.rename(tmp_path / f"recaffe-{other}")
        monkeypatch.setattr(os, "geteuid", lambda: other)
    else:
        (root if fault == "open" else tmp_path).chmod(0o777)
    assert cache.writable_root(host_target()) is None
    compiler._announce.__wrapped__(None)
    assert "at every start. Set CAFFE_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.slow
def test_nothing_is_compiled_after_warmup(tmp_path):
    warmup = start(tmp_path, "-m", "caffe", "warmup")
    warmup.communicate()
    assert warmup.returncode == 0
    assert not compiled(start(tmp_path))
    for body, is_common in ((COMMON, True), (UNUSUAL, False)):
        model = tmp_path / "net.prototxt"
        model.write_text(NET.replace("BODY", body))
        if not is_common:
            warmup = start(tmp_path, "-m", "caffe", "warmup", "-model", model)
            assert "compiling" in warmup.communicate()[1]
        assert not compiled(start(tmp_path, "-c", PASSES, model))


def formula_kernels():
    """Each kernel that takes a formula, on one that has every function and span."""
    x, other = Value.of_shape(), Value.of_shape()
    term = x * f.per_channel(other) + f.scalar(other)
    for function in (f.exp, f.log, f.log1p, f.sqrt, f.tanh, f.sigmoid, f.erf, f.sign, f.trunc):
        term = function(term)
    term = f.where(f.equal(x, 1) & ~(x < 2), f.power(abs(-term), 1.5), f.clip(term / x, 0, 1))
    term = f.rectify_gradient(f.rectify(term), f.rectify(x, 0.5), 0.5)
    formula = f.Formula.of(term)
    functions = maps.map_rows, maps.map_block, maps.sum_all, maps.sum_channels
    codes = [(formula.steps, formula.spans)] * 4
    codes[2] = formula.steps, (f.FULL,) * len(formula.spans)
    kernels = [Kernel(each, {"code": code}) for each, code in zip(functions, codes, strict=True)]
    return {kernel.name: kernel.trace for kernel in kernels}


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="cross-compiles from x86-64")
def test_every_kernel_compiles_for_other_instruction_sets():
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    oldest = host_target()._replace(cpu="x86-64", width=4, registers=16)
    arm = Target("aarch64-unknown-linux-gnu", "generic", 4, 32)
    for target in (oldest, related_targets()[-1], arm):
        for name, body in (every_function() | formula_kernels()).items():
            assert name.encode() in compiler.compile_function(name, body, target)
