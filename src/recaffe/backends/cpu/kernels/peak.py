"""Nothing but multiply-adds, to measure what the machine can do."""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import Variable, fma, loop
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import Float, Floats, Int

CHAINS = 12


@kernel()
def multiply_add(task: Int, rounds: Int, factor: Float, results: Floats) -> None:
    chains = [Variable((factor + chain).splat()) for chain in range(CHAINS)]
    for _ in loop(rounds):
        for chain in chains:
            chain.value = fma(chain.value, factor, factor)
    results[task] = lane_sum(sum((chain.value for chain in chains[1:]), chains[0].value))
