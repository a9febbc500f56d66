"""Rules for recurrent layers, and for decoding what they read."""

from typing import Any

from recaffe.errors import Error
from recaffe.torch_export.code import (
    call,
)
from recaffe.torch_export.library import moves, recurrent
from recaffe.torch_export.rule import Scope, Variables, rule


@rule("LSTM", "RNN")
def sequence(scope: Scope, layer: Any, bottom: Variables) -> str:
    names = ["input.weight", "input.bias", *["static.weight"] * layer.has_static, "hidden.weight"]
    maker = call(
        recurrent.LSTM if layer.type == "LSTM" else recurrent.RNN,
        layer.input_size,
        layer.size,
        static=layer.static_size if layer.has_static else 0,
        exposed=bool(layer.exposed),
    )
    return call(scope.module(maker, [*names, "output.weight", "output.bias"]), *bottom)


@rule("LSTMUnit")
def lstm_unit(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(recurrent.lstm_unit, *bottom)


@rule("Lstm")
def whole_sequences(scope: Scope, layer: Any, bottom: Variables) -> str:
    maker = call(recurrent.SequenceLSTM, layer.inputs, layer.size, limit=layer.limit or 0)
    return call(scope.module(maker, ["input.weight", "hidden.weight", "input.bias"]), *bottom)


@rule("ContinuationIndicator")
def continuation_indicator(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(scope.module(call(recurrent.Continuations, *scope.tops[0].dims)))


@rule("CTCGreedyDecoder")
def greedy_decoder(scope: Scope, layer: Any, bottom: Variables) -> str:
    if len(bottom) == 2:
        raise Error("with labels it gives edit distances, of which PyTorch has no counterpart")
    return call(moves.ctc_greedy_decode, *bottom, blank=layer.blank, merges=layer.merges)
