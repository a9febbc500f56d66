"""Transposing the weights of an InnerProduct that has few rows, as for one image.

Such a product takes as long as reading its weights does. With all of an input's weights together,
those of the inputs that a rectifier has made 0 need not be read.
"""

from recaffe.backends.cpu.layouts import PLAIN, TRANSPOSED
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.backends.cpu.programs.matrices import has_few_rows
from recaffe.schedule import ops
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment


def transpose_weights(segment: Segment, orders: Orders) -> tuple[Segment, Orders]:
    """It goes by the present number of rows. The result is right for any other."""
    products = [op for op in segment.ops if isinstance(op, ops.MatrixProduct) and op.b_transposed]
    uses = Uses(segment) if products else None
    for op in products:
        slot = segment.loads.get(op.b)
        if slot is None or not slot.parameter or slot in segment.learning or slot in segment.stores:
            continue
        assert uses is not None
        is_alone = uses.readers[op.b] == [op] and op.inputs.count(op.b) == 1
        is_alone &= op.b not in uses.stored and orders[op.b] is PLAIN
        is_alone &= not any(op.b in constant.inputs for constant in segment.constants)
        if is_alone and has_few_rows(*op.y.size()):
            orders[op.b] = TRANSPOSED
    return segment, orders
