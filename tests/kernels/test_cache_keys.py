"""Different code never shares a cache key, in one process or on disk."""

import ast
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from recaffe.backends import get_backend
from recaffe.backends.cpu import kernels
from recaffe.backends.cpu.jit import compiler, dispatcher
from recaffe.backends.cpu.jit.kernel import Kernel, registry
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.jit.sources import sources
from recaffe.backends.cpu.jit.target import host_target
from recaffe.backends.cpu.jit.values import Floats, Int
from recaffe.backends.cpu.kernels import moves, update
from recaffe.backends.cpu.warmup import every_function

SCRIPT = """
import numpy as np
from recaffe.backends import get_backend
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.jit.values import Floats, Int

def helper(value):
    return value + {term}

@kernel()
def change(task: Int, x: Floats) -> None:
    x[0] = helper(x[0]) * {factor}

machine = get_backend("cpu", threads=1).machine
program, x = Program(machine.target, 1), np.ones(1, "f")
program.launch(change(), 1, x=program.operands("x")[0])
program.seal()
machine.run(program, x=x.ctypes.data)
print(x[0])
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    get_backend("cpu", threads=1)  # its dispatcher comes from the usual cache
    monkeypatch.setenv("CAFFE_CACHE_DIR", str(tmp_path / "cache"))


def result_on_one(kernel):
    machine = get_backend("cpu", threads=1).machine
    program, x = Program(machine.target, 1), np.ones(1, "f")
    program.launch(kernel, 1, x=program.operands("x")[0])
    program.seal()
    machine.run(program, x=x.ctypes.data)
    return x[0]


def address(kernel):
    return compiler.address_of(kernel.name, kernel.trace, host_target())


def times(factor):
    def transpose(task: Int, x: Floats) -> None:
        x[0] = x[0] * factor

    return Kernel(transpose, {})


def test_kernels_of_one_name_each_run_their_own_code():
    built_in = address(moves.transpose())
    assert [result_on_one(times(factor)) for factor in (2, 3, 2)] == [2, 3, 2]
    assert address(times(2)) == address(times(2)) != built_in
    assert address(moves.transpose()) == built_in


def test_a_function_cannot_take_the_dispatchers_name():
    ours = compiler.address_of("run", dispatcher.run, host_target())
    assert compiler.address_of("run", lambda *_: None, host_target()) != ours


def test_a_kernel_follows_a_helper_that_is_replaced_after_its_first_use():
    helpers = [lambda value: value + 1]

    def change(task: Int, x: Floats) -> None:
        x[0] = helpers[-1](x[0])

    kernel = Kernel(change, {})
    assert result_on_one(kernel) == 2
    helpers.append(lambda value: value + 5)
    assert result_on_one(kernel) == 6


def test_an_edited_script_runs_its_new_code_and_an_unchanged_one_is_not_compiled(tmp_path):
    def run(term, factor):
        (tmp_path / "script.py").write_text(SCRIPT.format(term=term, factor=factor))
        done = subprocess.run(
            [sys.executable, tmp_path / "script.py"],
            env=os.environ | {"GLOG_minloglevel": "0"},
            capture_output=True,
            text=True,
            check=True,
        )
        return float(done.stdout), "compiling" in done.stderr

    assert [run(1, 2), run(1, 3), run(4, 3)] == [(4, True), (6, True), (15, True)]
    assert run(1, 2) == (4, False)


def test_the_packages_kernels_load_without_being_traced(monkeypatch):
    target, function = host_target(), update.update("sgd").function
    kernel = Kernel(function, {"rule": "sgd"})
    assert compiler.ensure_cached(kernel.name, kernel.trace, target)
    assert compiler.ensure_cached("run", dispatcher.run, target)
    monkeypatch.delattr(compiler, "_trace")
    assert compiler.ensure_cached("run", dispatcher.run, target)
    first = address(kernel)
    monkeypatch.delattr(compiler, "_identify")
    assert address(Kernel(function, {"rule": "sgd"})) == first


def test_every_kernel_of_the_package_has_a_key_of_its_own():
    every_function()
    ours = [kernel for kernel in registry if kernel.function.__module__.startswith("recaffe.")]
    keys = {kernel.source_key for kernel in ours}
    assert None not in keys and len(keys) == len(ours)


def test_any_fixed_values_give_distinct_names_that_suit_files_and_symbols():
    long = tuple(("add", index, ("../é", -0.5)) for index in range(500))
    values = [1, 1.0, True, "1", (1,), 0.0, -0.0, -1, "minus1", ("a_b", "c"), ("a", "b_c")]
    values += [None, np.float32(0.1), long, (*long, 1)]
    keys = {Kernel(moves.transpose().function, {"formula": value}).source_key for value in values}
    assert len(keys) == len(values)
    assert all(re.fullmatch(r"\w{1,80}", key, re.ASCII) for key in keys)


class Outside(NamedTuple):
    size: int


@pytest.mark.parametrize("value", [abs, lambda x: x, [1], np.zeros(5000), Outside(1), (1, (abs,))])
def test_a_value_that_its_repr_does_not_describe_means_tracing(value):
    assert Kernel(moves.transpose().function, {"formula": value}).source_key is None


def test_kernels_import_only_what_the_folders_digest_covers():
    imported = set()
    for path in Path(kernels.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("recaffe"):
                spec = importlib.util.find_spec(node.module)
                is_package = spec.submodule_search_locations is not None
                for alias in node.names:
                    inner = is_package and importlib.util.find_spec(f"{spec.name}.{alias.name}")
                    imported.add((inner or spec).name)
    assert imported and imported <= sources().modules
