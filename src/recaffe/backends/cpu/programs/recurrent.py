"""The elementwise part of one step of an LSTM. Every step runs the same program."""

from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.program import Program


def step(program: Program, kernel: Kernel, streams: int, size: int, forgets: bool) -> None:
    """Its operands are `cont` and the kernel's arrays."""
    _, *names = kernel.parameters
    cont, *refs = program.operands("cont", *names)
    tasks = program.task_count(16 * streams * size, streams)
    sizes = {"tasks": tasks, "streams": streams, "size": size, "forgets": forgets, "cont": cont}
    program.launch(kernel, tasks, s=sizes, **dict(zip(names, refs, strict=True)))
