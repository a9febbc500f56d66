"""From a traced function to the address of its machine code."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit import cache
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import Int, Trace

#: The body of a function of four 64-bit words that returns nothing.
Body = Callable[[Int, Int, Int, Int], None]

_lock = threading.RLock()
_addresses: dict[tuple[Target, str], int] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def address_of(name: str, body: Body, target: Target) -> int:
    """Load the function from the cache, compiling it first if it is not there."""
    with _lock:
        if (target, name) not in _addresses:
            import llvmlite.binding as llvm

            engine = _engine(target)
            engine.add_object_file(llvm.ObjectFileRef.from_data(cached_code(name, body, target)))
            engine.finalize_object()
            _addresses[target, name] = engine.get_function_address(f"recaffe_{name}")
        return _addresses[target, name]


def cached_code(name: str, body: Body, target: Target) -> bytes:
    code = cache.load(target, name)
    if code is None:
        _announce()
        code = compile_function(name, body, target)
        cache.store(target, name, code)
    return code


def compile_function(name: str, body: Body, target: Target) -> bytes:
    import llvmlite.binding as llvm

    with _lock:
        machine = _machine(target)
        module = llvm.parse_assembly(str(_trace(name, body, target)))
        module.data_layout = str(machine.target_data)
        module.verify()
        # The kernels spell out their own vectors and unrolling.
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)


def _trace(name: str, body: Body, target: Target) -> Any:
    from llvmlite import ir

    module = ir.Module()
    module.triple = target.triple
    signature = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 4)
    function = ir.Function(module, signature, f"recaffe_{name}")
    function.attributes.add("nounwind")
    # The first block holds only the stack slots.
    builder = ir.IRBuilder(function.append_basic_block())
    start = function.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)
    Trace.ir, Trace.builder, Trace.target = ir, builder, target
    body(*map(Int, function.args))
    builder.ret_void()
    return module


def _machine(target: Target) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    family = llvm.Target.from_triple(target.triple)
    # Large constants are addressed absolutely, since a loader may put sections far apart.
    relocation = "static" if target.triple.startswith("x86") else "default"
    # Prefetching for a write is not in the levels, but does nothing on the few CPUs that lack it.
    features = "+prfchw" if target.cpu in ("x86-64-v3", "x86-64-v4") else ""
    return family.create_target_machine(target.cpu, features, opt=2, reloc=relocation, jit=True)


@functools.cache
def _engine(target: Target) -> Any:
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target))
    # Never freed: workers may still be in its code when the interpreter exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine


@functools.cache
def _announce() -> None:
    if os.environ.get("GLOG_minloglevel", "0").strip() in ("", "0"):  # noqa: SIM112
        with contextlib.suppress(OSError, AttributeError, ValueError):
            sys.stderr.write(
                "recaffe: compiling kernels for this CPU. They are kept in "
                f"{cache.cache_root()}, so this happens once.\n"
            )
