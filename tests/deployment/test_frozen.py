"""PyInstaller."""

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from support.peers import ZOO, needs_zoo

from recaffe import freezing
from recaffe.cli.command import command_names
from recaffe.layers.forks import MODULES

APP = Path(__file__).with_name("face_app.py")


def test_every_module_that_is_found_by_name_is_listed():
    modules = set(freezing.own_modules())
    assert {f"recaffe.cli.commands.{name}" for name in command_names()} <= modules
    assert {f"recaffe.layers.{name}" for name in MODULES} <= modules
    assert {"caffe", "caffe.io", "recaffe.backends.cpu.kernels.winograd"} <= modules


@pytest.mark.parametrize(
    ("program", "packages"),
    [
        ("import caffe; caffe.Net('a', 1).forward()", set()),
        ("def f():\n    caffe.export_onnx('a', 'b', 'c')", {"onnx", "onnxruntime"}),
        ("from caffe import set_mode_gpu", {"torch", "array_api_compat"}),
        ("caffe.draw.draw_net_to_file(net, 'a.png')", {"pydot"}),
    ],
)
def test_an_extra_comes_only_if_the_program_uses_it(program, packages):
    modules = freezing.extras_used_by([compile(program, "app.py", "exec")])
    assert {module.partition(".")[0] for module in modules} == packages


@pytest.mark.slow
@needs_zoo
def test_a_frozen_app_detects_a_face(tmp_path):
    pytest.importorskip("PyInstaller")
    assert metadata.distribution("recaffe").entry_points.select(group="pyinstaller40")
    variables = os.environ | {"CAFFE_CACHE_DIR": str(tmp_path / "cache")}

    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    shutil.copy(APP, tmp_path / "app.py")
    run(sys.executable, "-m", "PyInstaller", "app.py")
    contents = (tmp_path / "build/app/PYZ-00.toc").read_text(encoding="utf-8")
    assert [name for name in freezing.OPTIONAL if f"('{name}'," in contents] == []

    app, folder = tmp_path / "dist/app/app", ZOO / "ultraface_slim320"
    files = (
        folder / "slim-320.prototxt",
        folder / "slim-320.caffemodel",
        ZOO / "images/astronaut.png",
    )
    first, second = run(app, *files), run(app, *files)
    assert "compiling" in first.stderr and "compiling" not in second.stderr
    found = json.loads(first.stdout)
    assert found["score"] > 0.99
    np.testing.assert_allclose(found["box"], [180, 62, 272, 178], atol=15)
    assert found == json.loads(second.stdout)
    assert found["layers"] == json.loads(run(sys.executable, APP, *files).stdout)["layers"]
    assert run(app, "-help").stdout == run(sys.executable, "-m", "caffe", "-help").stdout
