"""Connectionist temporal classification: the loss, the greedy decoder and their scores."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error, warn
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.indices import out_of_range, send_zeros
from recaffe.layers.loss import Loss

_HINT = "There must be a score for each symbol, and one for the blank."


@register("WarpCTCLoss", "CtcLoss")
class CTCLoss(Loss):
    """The mean over N sequences of -log P(labels), summed over all alignments with the T steps.

    Bottoms: scores before the softmax (T, N, C); labels (N, L), filled up with blanks or negative
    numbers. As in warp-ctc, the gradient is that of the **sum** over the sequences, for which the
    published rates are meant, and a sequence whose labels need more than T steps counts as 0.
    """

    fields = ("ctc_loss_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.param.ctc_loss_param
        if param.HasField("blank_index") and param.HasField("blank_label"):
            raise Error("give either blank_index or blank_label, not both")
        self.slopes = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.ctc_loss_param
        steps, batch, classes = self.dims = _score_dims(bottom[0], "T, N")
        _check_labels(bottom[1], batch)
        self.blank = _blank(param.blank_index or param.blank_label, classes)
        if param.alphabet_size not in (0, classes):
            raise Error(f"alphabet_size is {param.alphabet_size}, but there are {classes} scores")
        if param.time_step > steps:
            raise Error(f"time_step is {param.time_step}, but the scores have {steps} steps")
        self.steps = param.time_step or steps
        self.slopes.resize(self.dims)
        top[0].reshape(())

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        _, batch, classes = self.dims
        scores = bottom[0].values.read_host().reshape(self.dims)[: self.steps]
        texts = _texts(bottom[1], classes, self.blank)
        with np.errstate(all="ignore"):
            shifted = scores - scores.max(axis=2, keepdims=True)
            chances = np.exp(shifted)
            totals = chances.sum(axis=2, keepdims=True)
            symbols, ends = _with_blanks(texts, self.blank)
            logs = np.take_along_axis(shifted, symbols[None], 2) - np.log(totals.astype(np.float64))
            likelihoods, shares = _align(logs, symbols, ends)
        fits = np.array([_least_steps(text) <= self.steps for text in texts], bool)
        if not fits.all():
            warn(
                f"{self.place}: some labels need more than the {self.steps} steps that there are, "
                "with a blank between equal neighbours. Nothing is learned from them."
            )
        top[0].values.assign_host(np.array(-likelihoods[fits].sum() / max(batch, 1)))
        if self.needs_backward:
            whole = self.slopes.write_host()
            slopes, whole[self.steps :] = whole[: self.steps], 0
            np.divide(chances, totals, out=slopes)
            for place in range(symbols.shape[1]):
                slopes[:, np.arange(batch), symbols[:, place]] -= shares[:, :, place]
            slopes[:, ~fits] = 0

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].gradient.assign(self.slopes.read() * top[0].gradient.read())
        send_zeros(propagate_down, bottom, 1)


class _Decoding(Layer):
    backward_reads = Reads.NOTHING

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False


@register("CTCGreedyDecoder")
class CTCGreedyDecoder(_Decoding):
    """Takes the best class at each step of scores (T, N, C), merges runs, and drops the blanks.

    The top is (N, T, 1, 1), filled up with -1. With labels (N, L) as a second bottom it is instead
    (1, 2, 1, 1): the mean of 1 - edit distance / longer length, and the share of exact sequences.
    """

    fields = ("ctc_decoder_param",)
    bottom_count = Count(1, 2)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        steps, batch, classes = self.dims = _score_dims(bottom[0], "T, N")
        self.blank = _blank(self.param.ctc_decoder_param.blank_index, classes)
        self.merges = self.param.ctc_decoder_param.ctc_merge_repeated
        if len(bottom) == 2:
            _check_labels(bottom[1], batch)
        top[0].reshape((1, 2, 1, 1) if len(bottom) == 2 else (batch, steps, 1, 1))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        steps, batch, classes = self.dims
        paths = bottom[0].values.read_host().reshape(self.dims).argmax(axis=2).T
        read = [_collapsed(path, self.blank, self.merges) for path in paths]
        if len(bottom) == 1:
            top[0].values.assign_host(
                np.array([text + [-1] * (steps - len(text)) for text in read])
            )
            return
        pairs = list(zip(read, _texts(bottom[1], classes, self.blank), strict=True))
        errors = sum(_edit_distance(a, b) / max(len(a), len(b), 1) for a, b in pairs)
        exact = sum(a == b for a, b in pairs)
        top[0].values.assign_host(np.array([batch - errors, exact]) / max(batch, 1))


@register("LabelsequenceAccuracy")
class LabelsequenceAccuracy(_Decoding):
    """The share of sequences that greedy decoding reads exactly.

    Bottoms: scores (N, T, C), with the batch first; labels (N, L), filled up with blanks.
    """

    fields = ("labelsequence_accuracy_param",)
    bottom_count = Count(2, 2)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        batch, _, classes = self.dims = _score_dims(bottom[0], "N, T")
        self.blank = _blank(self.param.labelsequence_accuracy_param.blank_label, classes)
        _check_labels(bottom[1], batch)
        top[0].reshape(())

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        batch, _, classes = self.dims
        paths = bottom[0].values.read_host().reshape(self.dims).argmax(axis=2)
        pairs = zip(paths, _texts(bottom[1], classes, self.blank), strict=True)
        exact = sum(_collapsed(path, self.blank, True) == text for path, text in pairs)
        top[0].values.assign_host(np.array(exact / batch))


def _score_dims(scores: Blob, leading: str) -> tuple[int, int, int]:
    dims = scores.dims
    if len(dims) < 3 or math.prod(dims[3:]) != 1 or dims[0] == 0 or dims[2] == 0:
        raise Error(f"the scores need the shape ({leading}, C), not {dims}")
    return dims[0], dims[1], dims[2]


def _check_labels(labels: Blob, batch: int) -> None:
    if labels.dims[:1] != (batch,):
        raise Error(f"the labels need a row for each of {batch} sequences, but are {labels.dims}")


def _blank(written: int, classes: int) -> int:
    if written >= classes:
        raise Error(f"the blank is class {written}, but there are only {classes} scores")
    return classes - 1 if written < 0 else written


def _texts(labels: Blob, classes: int, blank: int) -> list[list[int]]:
    """Each row's symbols, without what fills it up."""
    rows = labels.values.read_host().reshape(labels.dims[0], math.prod(labels.dims[1:]))
    if (wrong := np.flatnonzero(~(rows < classes))).size:
        raise Error(out_of_range("label", _HINT, classes, wrong[0], rows.flat[wrong[0]]))
    return [[int(x) for x in row if x >= 0 and int(x) != blank] for row in rows.tolist()]


def _least_steps(text: list[int]) -> int:
    return len(text) + sum(a == b for a, b in itertools.pairwise(text))


def _with_blanks(texts: list[list[int]], blank: int) -> tuple[np.ndarray, np.ndarray]:
    """The texts with a blank around each symbol, (N, S), and the place of each one's last blank."""
    ends = np.array([2 * len(text) for text in texts], np.intp)
    symbols = np.full((len(texts), ends.max(initial=0) + 1), blank, np.intp)
    for row, text in zip(symbols, texts, strict=True):
        row[1 : 2 * len(text) : 2] = text
    return symbols, ends


def _align(
    logs: np.ndarray, symbols: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Graves's forward and backward sums, from each place's log probability at each step (T, N, S).

    Gives log P for each sequence, and the share of P that is at each place at each step.
    """
    places = np.arange(symbols.shape[1])
    skips = np.where(symbols[:, 2:] != symbols[:, :-2], 0, -np.inf)
    before, after = np.empty_like(logs), np.empty_like(logs)
    before[0] = np.where(places < 2, logs[0], -np.inf)
    for t in range(1, len(logs)):
        last, now = before[t - 1], before[t]
        now[...] = last
        now[:, 1:] = np.logaddexp(now[:, 1:], last[:, :-1])
        now[:, 2:] = np.logaddexp(now[:, 2:], last[:, :-2] + skips)
        now += logs[t]
    after[-1] = np.where((places <= ends[:, None]) & (places >= ends[:, None] - 1), 0, -np.inf)
    for t in reversed(range(len(logs) - 1)):
        following, now = after[t + 1] + logs[t + 1], after[t]
        now[...] = following
        now[:, :-1] = np.logaddexp(now[:, :-1], following[:, 1:])
        now[:, :-2] = np.logaddexp(now[:, :-2], following[:, 2:] + skips)
    likelihoods = np.logaddexp.reduce(before[-1] + after[-1], axis=1)
    return likelihoods, np.exp(before + after - likelihoods[:, None])


def _collapsed(path: np.ndarray, blank: int, merges: bool) -> list[int]:
    kept = path != blank
    if merges:
        kept[1:] &= path[1:] != path[:-1]
    return path[kept].tolist()


def _edit_distance(first: list[int], second: list[int]) -> int:
    row = list(range(len(second) + 1))
    for done, a in enumerate(first, 1):
        above, row = row, [done]
        for index, b in enumerate(second):
            row.append(min(above[index] + (a != b), above[index + 1] + 1, row[-1] + 1))
    return row[-1]
