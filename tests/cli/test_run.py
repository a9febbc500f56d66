"""`caffe run`, and the flags that every command takes."""

import os
import subprocess
import sys

import pytest

from recaffe.cli import main
from recaffe.cli.command import command_names

SCRIPT = """
import sys
sys.path.insert(0, "checkout/python")
import caffe, neighbour
from caffe.proto import caffe_pb2
caffe.log("hello")
print(__name__, sys.argv, caffe_pb2.TEST)
if "fail" in sys.argv:
    caffe.Net("missing.prototxt", caffe.TEST)
sys.exit(3)
"""


@pytest.fixture
def python(tmp_path):
    package = tmp_path / "checkout/python/caffe"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from ._caffe import Net\n")
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/old.py").write_text(SCRIPT)
    (tmp_path / "scripts/neighbour.py").touch()

    def run(*words):
        command = [sys.executable, *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return run


def test_a_script_that_prefers_an_unbuilt_checkout(python):
    assert "No module named 'caffe._caffe'" in python("scripts/old.py").stderr
    # As the installed program starts: without `caffe` imported.
    program = "import sys, recaffe.cli; sys.exit(recaffe.cli.main())"
    words = ["scripts/old.py", "-help", "--", "--version", "train"]
    result = python("-c", program, "run", "-v", "1", *words)
    assert (result.returncode, result.stdout) == (3, f"__main__ {words} 1\n")
    assert result.stderr.endswith("] hello\n")


def test_an_error_has_the_scripts_traceback(python):
    result = python("-m", "caffe", "run", "scripts/old.py", "fail")
    assert result.returncode == 1
    assert 'old.py", line 9' in result.stderr and "missing.prototxt" in result.stderr
    assert "run.py" not in result.stderr


WORKERS = """
import multiprocessing, sys
sys.path.insert(0, "checkout/python")
import caffe

def work():
    caffe.log(f"in a worker, with {sys.modules['sitecustomize'].MARK}")

if __name__ == "__main__":
    for method in set(multiprocessing.get_all_start_methods()) - {"fork"}:
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
        assert worker.exitcode == 0
"""


@pytest.mark.slow
def test_the_scripts_workers_find_it_too(python, tmp_path, monkeypatch):
    (tmp_path / "scripts/workers.py").write_text(WORKERS, encoding="utf-8")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MARK = 'the site'", encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    result = python("-m", "caffe", "run", "scripts/workers.py")
    assert result.returncode == 0, result.stderr
    assert "] in a worker, with the site\n" in result.stderr


def test_a_missing_script(capsys):
    assert main(["run", "missing.py"]) == 1
    assert "missing.py: no such file" in capsys.readouterr().err


@pytest.mark.parametrize("command", command_names())
def test_every_command_takes_glogs_flags(command, capsys):
    flags = ["--logbufsecs=0", "-max_log_size", "10", "--nolog_prefix", "--vmodule=net=2"]
    flags.append("--stderrthreshold=INFO")
    assert main([*flags, command, *flags, "-last"]) == 2
    assert "Unknown flag '-last'" in capsys.readouterr().err
