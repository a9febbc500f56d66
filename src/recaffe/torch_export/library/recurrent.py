"""Recurrent layers. PyTorch's own cannot start a new sequence at any step."""

import math
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from recaffe.torch_export.library.losses import with_gradient_of


def is_exporting() -> bool:
    return getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)()


def lstm_unit(cell: Tensor, gates: Tensor, cont: Tensor) -> tuple[Tensor, Tensor]:
    """The next cell and h, from the gates' inputs i, f, o and g."""
    i, f, o, g = gates.chunk(4, -1)
    cont = cont.detach()[..., None]
    kept = cont * f.sigmoid()
    # Caffe's slope, which is the true one if cont is 0 or 1.
    kept = with_gradient_of(kept, (kept * (1 - kept)).detach() * f)
    cell = kept * cell.masked_fill(cont == 0, 0) + i.sigmoid() * g.tanh()
    return cell, o.sigmoid() * cell.tanh()


class Recurrent(nn.Module):
    """Takes x (T, N, ...), cont (T, N), which is 0 where a sequence starts, and any static input.

    As in Caffe, a call starts from the `state` that the last one ended with; set it to None to
    start afresh. With `exposed`, the states are further inputs and outputs instead.
    """

    gate_count = state_count = 1

    def __init__(self, inputs: int, size: int, static: int = 0, exposed: bool = False) -> None:
        super().__init__()
        self.size, self.exposed = size, exposed
        self.input = nn.Linear(inputs, self.gate_count * size)
        self.static = nn.Linear(static, self.gate_count * size, bias=False) if static else None
        self.hidden = nn.Linear(size, self.gate_count * size, bias=False)
        self.state: Tensor | None = None

    def forward(self, x: Tensor, cont: Tensor, *others: Tensor) -> Tensor | list[Tensor]:
        gates = self.input(x.reshape(*x.shape[:2], math.prod(x.shape[2:])))
        if self.static is not None:
            gates = gates + self.static(others[0].reshape(x.shape[1], self.static.in_features))
        cont = cont.detach().to(gates.dtype)
        states = [each.masked_fill(cont[0, :, None] == 0, 0) for each in self.start(gates, others)]
        results = []
        for fed, goes_on in zip(gates.unbind(), cont.unbind(), strict=True):
            states = self.step(fed + self.hidden(states[0] * goes_on[:, None]), states, goes_on)
            results.append(states[0])
        y, last = self.finish(torch.stack(results)), torch.stack(states).detach()
        if self.exposed:
            return [y, *last.split(1)]
        if not is_exporting():
            self.state = last
        elif not torch.compiler.is_dynamo_compiling():
            warnings.warn("an exported recurrent layer starts each call from zeros", stacklevel=2)
        return y

    def start(self, gates: Tensor, others: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.exposed:
            return [each.detach()[0] for each in others[-self.state_count :]]
        if is_exporting() or self.state is None or self.state.shape[1] != gates.shape[1]:
            return gates.new_zeros(self.state_count, gates.shape[1], self.size).unbind()
        return self.state.to(gates).unbind()

    def step(self, gates: Tensor, states: Sequence[Tensor], cont: Tensor) -> list[Tensor]:
        return [gates.tanh()]

    def finish(self, h: Tensor) -> Tensor:
        return h


class RNN(Recurrent):
    def __init__(self, inputs: int, size: int, static: int = 0, exposed: bool = False) -> None:
        super().__init__(inputs, size, static, exposed)
        self.output = nn.Linear(size, size)

    def finish(self, h: Tensor) -> Tensor:
        return self.output(h).tanh()


class LSTM(Recurrent):
    gate_count, state_count = 4, 2

    def step(self, gates: Tensor, states: Sequence[Tensor], cont: Tensor) -> list[Tensor]:
        cell, h = lstm_unit(states[1], gates, cont)
        return [h, cell]


class SequenceLSTM(nn.Module):
    """An LSTM over whole sequences (T, N, ...). A `limit` clips the gates' gradients."""

    def __init__(self, inputs: int, size: int, limit: float = 0) -> None:
        super().__init__()
        self.size, self.limit = size, limit
        self.input = nn.Linear(inputs, 4 * size)
        self.hidden = nn.Linear(size, 4 * size, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        h = cell = x.new_zeros(x.shape[1], self.size)
        results = []
        for fed in self.input(x.flatten(2)).unbind():
            gates = fed + self.hidden(h)
            if self.limit > 0 and gates.requires_grad and not is_exporting():
                gates.register_hook(lambda slopes: slopes.clamp(-self.limit, self.limit))
            cell, h = lstm_unit(cell, gates, x.new_ones(x.shape[1]))
            results.append(h)
        return torch.stack(results)


class Continuations(nn.Module):
    """The cont of whole sequences: 0 at the first step, and 1 at the others."""

    def __init__(self, steps: int, streams: int) -> None:
        super().__init__()
        values = torch.ones(steps, streams)
        values[0] = 0
        self.register_buffer("values", values, persistent=False)

    def forward(self) -> Tensor:
        return self.values.clone()
