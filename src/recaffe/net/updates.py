"""A solver's update, as the last ops of a schedule."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.lowering import like
from recaffe.schedule import ops
from recaffe.schedule.attributes import Rule
from recaffe.schedule.builder import Builder
from recaffe.schedule.values import Argument, Value


class Learnable(NamedTuple):
    blob: Blob
    #: One storage, or two for adadelta, adam and adamw.
    history: Sequence[Storage]
    rate_multiplier: float
    decay_multiplier: float


@dataclass(frozen=True, eq=False)
class Averaging:
    #: How far each average moves towards its parameter.
    share: Argument
    pairs: Sequence[tuple[Blob, Storage]]

    def lower(self, builder: Builder, loss: Value | None, settings: Argument) -> None:
        weights = tuple(_read(builder, blob.data_storage, blob) for blob, _ in self.pairs)
        averages = tuple(_read(builder, storage, blob) for blob, storage in self.pairs)
        new = tuple(value.alike() for value in averages)
        for (_, storage), value in zip(self.pairs, new, strict=True):
            builder.write(storage, value)
        if weights:
            builder.emit(
                ops.Average,
                share=self.share,
                weights=weights,
                averages=averages,
                new_averages=new,
                settings=settings,
                loss=loss,
            )


def _read(builder: Builder, storage: Storage, blob: Blob) -> Value:
    builder.assume_nothing_of(storage)
    return builder.read(storage, like(blob), blob.dims)


@dataclass(frozen=True, eq=False)
class Updating:
    rule: Rule
    #: The `Settings` of the next step.
    settings: Argument
    moving: Sequence[Learnable]
    #: Parameters that the rule would leave as they are. Their gradients are only cleared.
    still: Sequence[Blob]
    #: Where to leave the gradients' squared norm, if they are to be clipped by it.
    squared_norm: Storage | None
    then: Averaging | None = None

    def lower(self, builder: Builder, loss: Value | None) -> None:
        builder.enter(None, "update")
        read = functools.partial(_read, builder)
        blobs = [each.blob for each in self.moving]
        slots = {
            "weights": [blob.data_storage for blob in blobs],
            "gradients": [blob.diff_storage for blob in blobs],
            "first": [each.history[0] for each in self.moving],
            "second": [each.history[1] for each in self.moving if len(each.history) > 1],
        }
        fields: dict[str, Any] = {
            name: tuple(map(read, each, blobs)) for name, each in slots.items()
        }
        if self.squared_norm is not None:
            others = (builder.find(blob.diff_storage, like(blob), blob.dims) for blob in self.still)
            parts = fields["gradients"] + tuple(part for part in others if part is not None)
            fields["squared_norm"] = (
                builder.op(ops.SquaredNorm, Value.of_shape(), parts=parts) if parts else None
            )
            builder.write(self.squared_norm, fields["squared_norm"])
        for blob in self.still:
            builder.write(blob.diff_storage, None)
        for name, storages in slots.items():
            fields[f"new_{name}"] = tuple(value.alike() for value in fields[name])
            for storage, value, blob in zip(storages, fields[f"new_{name}"], blobs, strict=False):
                builder.write(storage, value, blob.dims)
        if blobs:
            multipliers = tuple(
                (each.rate_multiplier, each.decay_multiplier) for each in self.moving
            )
            builder.emit(
                ops.Update,
                rule=self.rule,
                settings=self.settings,
                multipliers=multipliers,
                loss=loss,
                **fields,
            )
        if self.then is not None:
            self.then.lower(builder, loss, self.settings)
