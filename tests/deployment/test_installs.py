"""The package as a zip file and as bytecode alone."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import recaffe
from recaffe.backends.cpu.jit import sources

SCRIPT = """
import sys
import caffe, numpy as np
from recaffe.backends.cpu.jit import cache, dispatcher, target
from recaffe.cli import main

assert caffe.__file__.startswith(sys.argv[1]) and cache.source_key(dispatcher.run, {})
n = caffe.NetSpec()
n.x = caffe.layers.Input(shape={"dim": [1, 2, 3]})
n.y = caffe.layers.Permute(n.x, permute_param={"order": [0, 2, 1]})
x = np.arange(6).reshape(1, 2, 3)
assert (caffe.Net(n, caffe.TEST).forward(x=x)["y"] == x.transpose(0, 2, 1)).all()
for name in sys.argv[2:]:
    assert main(["example", name, name]) == 0
print(cache.folder(target.host_target()).name)
"""


def install(folder, form, edit=""):
    for name in ("caffe", "recaffe"):
        source = Path(recaffe.__file__).parents[1] / name
        shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    with (folder / "recaffe/backends/cpu/kernels/moves.py").open("a", encoding="utf-8") as file:
        file.write(edit)
    if "pyc" in form:
        assert compileall.compile_dir(folder, quiet=1, legacy=True)
        for path in list(folder.rglob("*.py")):
            path.unlink()
    return shutil.make_archive(str(folder), "zip", folder) if "zip" in form else str(folder)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["zip", "pyc in zip", "pyc"])
def test_it_runs_and_its_cache_follows_the_code(tmp_path, form):
    def run(place, *arguments):
        variables = {"PYTHONPATH": place, "CAFFE_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "-c", SCRIPT, place, *arguments],
            env=os.environ | variables | {"GLOG_minloglevel": "0"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()[-1], "compiling" in done.stderr

    folder, compiled = run(install(tmp_path / "first", form), "lenet")
    assert compiled
    if form == "pyc":
        assert run(install(tmp_path / "moved", form)) == (folder, False)
        edited, compiled = run(install(tmp_path / "edited", form, "EDITED = 1\n"))
        assert edited != folder and compiled


def test_the_digest_changes_with_each_source(tmp_path, monkeypatch):
    (tmp_path / "some_kernels").mkdir()
    names = "some_kernels/__init__.py", "some_kernels/moves.py", "some_formula.py"
    for name in names:
        (tmp_path / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sources, "_PACKAGES", ("some_kernels",))
    monkeypatch.setattr(sources, "_MODULES", ("some_formula",))
    digests = [sources.sources.__wrapped__().digest]
    for name in names:
        (tmp_path / name).write_text("# edited\n", encoding="utf-8")
        digests.append(sources.sources.__wrapped__().digest)
    assert len(set(digests)) == 4
    monkeypatch.setattr(sources, "_MODULES", ("some_formula", "one_that_is_missing"))
    assert not sources.sources.__wrapped__().modules


def test_bytecode_is_known_by_what_it_does():
    def meaning(text, name="a.py"):
        return ascii(sources._meaning(compile(f"def f(x, y):\n    return {text}", name, "exec")))

    texts = ["x + 1", "x + 1.0", "x - 1", "y + 1", "x.a", "x.b", "x in {1, 2}", "x in {1, 3}"]
    texts += ["x + 0.0", "x + -0.0", "lambda: 1", "lambda: 2"]
    assert len(set(map(meaning, texts))) == len(texts)
    assert meaning("x + 1") == meaning("x + 1", "elsewhere/b.py")
