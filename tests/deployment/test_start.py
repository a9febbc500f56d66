"""`start.py`, with a stand-in for pip."""

import importlib.util
import shutil

import pytest
from support.peers import ROOT


@pytest.fixture
def start(tmp_path):
    """The script, in a clone whose virtual environment has been made."""
    (clone := tmp_path / "José 数据").mkdir()
    for name in ("start.py", "pyproject.toml"):
        shutil.copy(ROOT / name, clone)
    spec = importlib.util.spec_from_file_location("start", clone / "start.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.PYTHON.parent.mkdir(parents=True)
    module.PYTHON.with_name("pip").touch()
    return module


def test_the_sources_are_named_in_ascii(start):
    path = start.ENVIRONMENT / start.PACKAGES.replace("*", "python3") / "_recaffe.pth"
    path.parent.mkdir(parents=True)
    start.pip = lambda *_: path.write_text(str(start.ROOT / "src"), "utf-8") and 0
    start.install("")
    assert (path.parent / path.read_text("ascii").strip()).resolve() == start.ROOT / "src"


@pytest.mark.parametrize("missing", ["llvmlite", "numpy"])
def test_only_llvmlite_may_be_missing(start, missing):
    installed = []

    def pip(*words):
        needs_all = "--editable" in words and "--no-deps" not in words
        if needs_all or any(word.startswith(missing) for word in words):
            return 1
        installed.extend(() if "--dry-run" in words else (word.split(">")[0] for word in words))
        return 0

    start.pip = pip
    if missing == "llvmlite":
        start.install("[dev]")
        assert {"numpy", "pytest", "onnx", ".[dev]"} <= set(installed)
    else:
        with pytest.raises(SystemExit):
            start.install("[dev]")
        assert installed == []
