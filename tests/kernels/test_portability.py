"""What other processors and systems demand of compiled code."""

import ctypes
import re

import pytest

from recaffe.backends.cpu.jit import compiler, dispatcher
from recaffe.backends.cpu.jit.language import local_array, loop
from recaffe.backends.cpu.jit.target import Target, host_target
from recaffe.backends.cpu.jit.values import Words


def with_a_large_frame(result, count, factor, index):
    words = local_array(Words, 8000)
    for each in loop(count):
        words[each] = each * factor
    Words.at(result)[0] = words[index]


def test_a_frame_of_many_pages_runs():
    """On Windows it calls `__chkstk`, which the loader must find."""
    address = compiler.address_of("large", with_a_large_frame, host_target())
    result = ctypes.c_int64()
    ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(address)(ctypes.addressof(result), 8000, 3, 7)
    assert result.value == 21


@pytest.mark.parametrize("function", [dispatcher.run, dispatcher.work, dispatcher.take_part])
def test_the_dispatcher_orders_memory_itself(function):
    """No run on x86 or under an emulator would notice a weaker order."""
    text = compiler._trace(function, Target("aarch64-unknown-linux-gnu", "generic", 4, 32))
    accesses = re.findall(r"(load atomic|store atomic|atomicrmw|cmpxchg) (.*)", text)
    assert accesses
    for kind, rest in accesses:
        assert ("release" if kind == "store atomic" else "seq_cst") in rest
