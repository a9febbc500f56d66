"""A net's parameters: their multipliers, and which of them are one and the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from recaffe.blob import Blob
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Layer


@dataclass(eq=False)
class Parameter:
    """One blob of one layer. Those that share a `name` have the storage of the first."""

    blob: Blob
    name: str
    layer_index: int
    blob_index: int
    #: The first parameter of this name, if that is another one.
    owner: "Parameter | None" = None
    lr_mult: float = 1.0
    decay_mult: float = 1.0


def collect_parameters(layers: Sequence[Layer]) -> list[Parameter]:
    """List every layer's blobs, joining those that share a name."""
    parameters = []
    owners: dict[str, tuple[Parameter, pb.ParamSpec]] = {}
    for layer in layers:
        specs = layer.param_specs()
        if len(specs) > len(layer.blobs):
            raise layer.place.error(
                f"it has {len(specs)} `param` entries, but only {len(layer.blobs)} parameter blobs"
            )
        layer.learns = []
        for index, blob in enumerate(layer.blobs):
            spec = specs[index] if index < len(specs) else pb.ParamSpec()
            parameter = Parameter(
                blob, spec.name, layer.index, index, None, spec.lr_mult, spec.decay_mult
            )
            if spec.name in owners:
                owner, agreed = owners[spec.name]
                try:
                    _share(parameter, spec, owner, agreed, layers[owner.layer_index])
                except Error as error:
                    raise layer.place.error(error) from None
            elif spec.name:
                owners[spec.name] = parameter, pb.ParamSpec()
                owners[spec.name][1].CopyFrom(spec)
            layer.learns.append(spec.lr_mult != 0)
            parameters.append(parameter)
    for parameter in parameters:
        if parameter.owner is not None:
            parameter.lr_mult = parameter.owner.lr_mult
            parameter.decay_mult = parameter.owner.decay_mult
    for parameter in parameters:
        layer = layers[parameter.layer_index]
        if layer.phase == pb.TRAIN and layer.learns[parameter.blob_index] and not parameter.lr_mult:
            warn(
                f"{layer.place}: the shared parameter {parameter.name!r} will not learn here "
                "either, since another of its layers has lr_mult: 0, which holds for all of them. "
                "Write lr_mult: 0 in each if that is meant, or else in none."
            )
            break
    return parameters


def _share(
    parameter: Parameter, spec: pb.ParamSpec, owner: Parameter, agreed: pb.ParamSpec, first: Layer
) -> None:
    """`agreed` gathers the multipliers that any user of the name has written."""
    blob, source = parameter.blob, owner.blob
    permissive = spec.share_mode == spec.PERMISSIVE
    if blob.count != source.count or not (permissive or blob.dims == source.dims):
        hint = " Set share_mode: PERMISSIVE to allow that." if blob.count == source.count else ""
        raise Error(
            f"the shared parameter {spec.name!r} has the shape {blob.dims} here, but "
            f"{source.dims} in layer {first.name!r}.{hint}"
        )
    for field in ("lr_mult", "decay_mult"):
        if spec.HasField(field):
            value = getattr(spec, field)
            if agreed.HasField(field) and getattr(agreed, field) != value:
                raise Error(
                    f"the shared parameter {spec.name!r} has {field} {value:g} here, but "
                    f"{getattr(agreed, field):g} in an earlier layer"
                )
            setattr(agreed, field, value)
            setattr(owner, field, value)
    parameter.owner = owner
    blob.data_storage = source.data_storage
    blob.diff_storage = source.diff_storage
