"""The solvers' rules on lists of arrays. On CUDA each operator is one launch for a whole list.

The letters are those of `Update`.
"""

import torch

from recaffe.backends.arguments import Update
from recaffe.backends.tensor import Array
from recaffe.backends.torch.channels import representable

Arrays = list[Array]


def update_arrays(
    w: Arrays, g: Arrays, history: list[Arrays], rate: float, decay: float, update: Update
) -> None:
    """Update the weights and the history in place, using g as scratch space."""
    if update.gradient_scale != 1:
        torch._foreach_mul_(g, update.gradient_scale)
    if decay:
        torch._foreach_add_(
            g, torch._foreach_sign(w) if update.l1 else w, alpha=representable(decay)
        )
    step = _step(g, history, representable(rate), update)
    torch._foreach_sub_(w, step)
    if update.keep_step and step is not g:
        torch._foreach_copy_(g, step)


def _step(g: Arrays, history: list[Arrays], r: float, update: Update) -> Arrays:
    h, k = history[0], history[-1]
    momentum, momentum2, delta = update.momentum, update.momentum2, update.delta
    match update.rule:
        case "sgd":
            _blend(h, momentum, g, r)
            return h
        case "nesterov":
            # (1 + momentum) * h - momentum * old = momentum * h + r * g
            _blend(h, momentum, g, r)
            _blend(g, r, h, momentum)
            return g
        case "adagrad":
            torch._foreach_addcmul_(h, g, g)
            _divide_by_root(g, h, delta)
        case "rmsprop":
            _blend_squares(h, momentum2, g)
            _divide_by_root(g, h, delta)
        case "adadelta":
            _blend_squares(h, momentum, g)
            ratios = torch._foreach_add(k, delta)
            torch._foreach_div_(ratios, torch._foreach_add(h, delta))
            torch._foreach_sqrt_(ratios)
            torch._foreach_mul_(g, ratios)
            _blend_squares(k, momentum, g)
        case "adam":
            _blend(h, momentum, g, 1 - momentum)
            _blend_squares(k, momentum2, g)
            torch._foreach_copy_(g, h)
            _divide_by_root(g, k, delta)
    torch._foreach_mul_(g, r)
    return g


def _blend(old: Arrays, keep: float, new: Arrays, share: float) -> None:
    torch._foreach_mul_(old, keep)
    torch._foreach_add_(old, new, alpha=share)


def _blend_squares(old: Arrays, keep: float, new: Arrays) -> None:
    torch._foreach_mul_(old, keep)
    torch._foreach_addcmul_(old, new, new, value=1 - keep)


def _divide_by_root(values: Arrays, squares: Arrays, delta: float) -> None:
    roots = torch._foreach_sqrt(squares)
    torch._foreach_add_(roots, delta)
    torch._foreach_div_(values, roots)
