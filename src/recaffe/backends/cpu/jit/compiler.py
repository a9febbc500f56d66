"""From a traced function to the address of its machine code."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import MethodType
from typing import Any, cast

from recaffe.backends.cpu.jit import cache
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import Int, Trace

#: The body of a function of four 64-bit words that returns nothing.
Body = Callable[[Int, Int, Int, Int], None]

#: A function's symbol until it has a cache key.
_TRACED = "traced"

_lock = threading.RLock()
#: What is loaded, by cache key.
_addresses: dict[tuple[Target, str], int] = {}
#: The same for the package's functions, by what `address_of` was asked.
_answered: dict[tuple[Target, str, object], int] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def address_of(name: str, body: Body, target: Target) -> int:
    """Load the function from the cache, compiling it first if it is not there.

    `body` is a function, or the `trace` of the kernel called `name`. One from outside the package
    is traced at every call, since a helper or a value that it uses may have changed.
    """
    request = target, name, getattr(body, "__func__", body)
    if address := _answered.get(request):
        return address
    import llvmlite.binding as llvm

    with _lock:
        key, text = _identify(name, body, target)
        if (target, key) not in _addresses:
            engine = _engine(target)
            engine.add_object_file(llvm.ObjectFileRef.from_data(_code(key, text, body, target)))
            engine.finalize_object()
            _addresses[target, key] = engine.get_function_address(f"recaffe_{key}")
        if text is None:
            _answered[request] = _addresses[target, key]
        return _addresses[target, key]


def ensure_cached(name: str, body: Body, target: Target) -> bool:
    """Compile the function unless it is in the cache. False if it could not be stored there."""
    key, text = _identify(name, body, target)
    _code(key, text, body, target)
    return cache.load(target, key) is not None


def _identify(name: str, body: Body, target: Target) -> tuple[str, str | None]:
    """The function's cache key, and its IR if it had to be traced for that."""
    if isinstance(body, MethodType) and body.__func__ is Kernel.trace:
        key = cast(Kernel, body.__self__).source_key
    else:
        key = cache.source_key(body, {})
    if key is not None:
        return key, None
    text = _trace(body, target)
    return cache.content_key(name, text), text


def _code(key: str, text: str | None, body: Body, target: Target) -> bytes:
    if (code := cache.load(target, key)) is not None:
        return code
    root = cache.writable_root(target)
    if root is not None and (code := cache.load(target, key, root)) is not None:
        return code
    _announce(root)
    code = _compile(key, text or _trace(body, target), target)
    if root is not None:
        cache.store(target, key, code, root)
    return code


def compile_function(name: str, body: Body, target: Target) -> bytes:
    """Object code with the symbol `recaffe_<name>`. The cache has no part in it."""
    return _compile(name, _trace(body, target), target)


def _compile(name: str, text: str, target: Target) -> bytes:
    import llvmlite.binding as llvm

    with _lock:
        machine = _machine(target)
        module = llvm.parse_assembly(text)
        module.get_function(_TRACED).name = f"recaffe_{name}"
        module.data_layout = str(machine.target_data)
        module.verify()
        # The kernels spell out their own vectors and unrolling.
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)


def _trace(body: Body, target: Target) -> str:
    from llvmlite import ir

    module = ir.Module()
    module.triple = target.triple
    signature = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 4)
    function = ir.Function(module, signature, _TRACED)
    function.attributes.add("nounwind")
    # The first block holds only the stack slots.
    builder = ir.IRBuilder(function.append_basic_block())
    start = function.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)
    with _lock:
        Trace.ir, Trace.builder, Trace.target = ir, builder, target
        body(*map(Int, function.args))
    builder.ret_void()
    return str(module)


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
def _announce(root: Path | None) -> None:
    usual = cache.cache_root()
    if root == usual:
        fate = f"They are kept in {root}, so this happens once."
    else:
        outcome = f"they are kept for now in {root}" if root else "this happens at every start"
        fate = (
            f"{usual} cannot be written to, so {outcome}. Set CAFFE_CACHE_DIR to a folder that "
            "can be."
        )
    if os.environ.get("GLOG_minloglevel", "0").strip() in ("", "0"):  # noqa: SIM112
        with contextlib.suppress(OSError, AttributeError, ValueError):
            sys.stderr.write(f"recaffe: compiling kernels for this CPU. {fate}\n")
