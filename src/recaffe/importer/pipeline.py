"""The steps of an import, in order."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from recaffe.errors import Error, did_you_mean, printable
from recaffe.export.comparison import TOLERANCE
from recaffe.export.report import describe
from recaffe.formats.files import PathLike, atomic_file
from recaffe.formats.weights import write_caffemodel
from recaffe.importer import check, loading
from recaffe.importer.allowed import CAFFE_1_0, Allowed
from recaffe.importer.draft import Draft
from recaffe.importer.ends import cut_at, fix_shapes
from recaffe.importer.original import Arrays, Original
from recaffe.importer.refusals import check_writable
from recaffe.importer.report import ImportReport, Shapes
from recaffe.importer.simplify import simplify
from recaffe.importer.tensors import Tensor
from recaffe.importer.translate import Translator, stems_of
from recaffe.importer.writing import Definition
from recaffe.net import Network

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Imported:
    definition: Definition
    inputs: Shapes
    outputs: Shapes
    checks: list[tuple[Shapes, float]]
    runtime: str

    def write(self, prototxt_path: PathLike, caffemodel_path: PathLike) -> None:
        """Both files are complete before either replaces an earlier one."""
        definition = self.definition
        change = "Only the batch size may change" if len(self.checks) > 1 else "No size may change"
        heading = [
            f"Imported from ONNX for {describe(self.inputs)}.",
            f"{change}: for other sizes, import it again with -shape.",
        ]
        with atomic_file(prototxt_path) as text, atomic_file(caffemodel_path) as weights:
            text.write_text(definition.text(heading), "utf-8")
            layers = ((definition.param(x), definition.stored(x).blobs) for x in definition.layers)
            write_caffemodel(weights, definition.name, layers)  # type: ignore[arg-type]


def import_file(
    onnx_path: PathLike,
    prototxt_path: PathLike,
    caffemodel_path: PathLike,
    layers: Names,
    shapes: Mapping[str, Sequence[int]] | None,
    outputs: Names,
) -> ImportReport:
    allowed = Allowed.named(listed(layers))
    model, sources = loading.read_model(onnx_path)
    check_targets([prototxt_path, caffemodel_path], sources)
    try:
        result = import_model(model, Path(onnx_path).stem, allowed, shapes or {}, listed(outputs))
    except Error as error:
        raise Error(f"{printable(str(onnx_path))}: {error}") from None
    result.write(prototxt_path, caffemodel_path)
    written = result.definition.layers
    extras = sorted({layer.type for layer in written} - CAFFE_1_0)
    extras += ["round_mode"] * any(x.param.pooling_param.HasField("round_mode") for x in written)
    paths = os.fspath(prototxt_path), os.fspath(caffemodel_path)
    return ImportReport(
        *paths, result.inputs, result.outputs, tuple(extras), result.checks, result.runtime
    )


def listed(names: Names) -> list[str]:
    """A string has commas between the names."""
    names = names.split(",") if isinstance(names, str) else names or ()
    return [name for each in names if (name := str(each).strip())]


def check_targets(targets: Sequence[PathLike], sources: Iterable[PathLike]) -> None:
    """Fail before the work, rather than after it."""
    taken = {os.path.realpath(path) for path in sources}
    for target in targets:
        if (
            not isinstance(target, str | os.PathLike)
            or not os.fspath(target)
            or "\0" in str(target)
        ):
            raise Error(f"cannot write {target!r}: that is not a path.")
        path, subject = os.path.realpath(target), f"cannot write {printable(str(target))}"
        if path in taken:
            raise Error(f"{subject}: that would overwrite the model or the other output.")
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            raise Error(f"{subject}: it is a folder, or its folder does not exist.")
        taken.add(path)


def import_model(
    model: onnx.ModelProto,
    name: str,
    allowed: Allowed,
    shapes: Mapping[str, Sequence[int]],
    outputs: Sequence[str],
) -> Imported:
    """It changes `model`."""
    model = loading.normalized(model)
    graph, stems = model.graph, stems_of(model.graph)
    for unknown in sorted(shapes.keys() - (names := {x.name for x in graph.input})):
        raise Error(f"it has no input {unknown!r}.{did_you_mean(unknown, names)}")
    cut_at(graph, outputs)
    input_shapes = fix_shapes(graph, shapes)
    translator = Translator(draft := Draft(allowed), loading.opset_of(model), stems)
    translator.translate(graph, input_shapes)

    ends = translator.inputs, translator.outputs
    deciding = {x: translator.values.get(x) for x in check.deciding_tensors(graph)}
    watched = {name: x for name, x in deciding.items() if isinstance(x, Tensor)}
    kept = [x.blob for x in watched.values()]
    layers = simplify(draft.layers, translator.outputs.values(), kept)
    check_writable(layers, translator)
    name = printable(name)
    definition = Definition(name, layers, *ends)
    named = {definition.blob_names[top]: top for layer in definition.layers for top in layer.tops}
    lasting = set(named.values())
    watched = {name: x for name, x in watched.items() if x.blob in lasting}
    watched |= {name: Tensor.of(named[name]) for name in translator.outputs}

    network = check.build(definition)
    original = Original(model, watched)
    limits = {name: draft.index_limits.get(x, 0) for name, x in translator.inputs.items()}
    inputs, theirs = original.sample(input_shapes, limits, 0)
    error = max(check.compare(network, definition, watched, inputs, theirs).values())
    if error > TOLERANCE:
        unshared = Definition(name, layers, *ends, in_place=False)
        raise check.blame(model, unshared, translator.values, inputs)
    second = original.sample(input_shapes, limits, 1)
    checks = [(input_shapes, error), *_at_twice_the_batch(network, (inputs, theirs), second)]
    output_shapes = {name: blob.shape for name, blob in translator.outputs.items()}
    return Imported(definition, input_shapes, output_shapes, checks, original.runtime)


def _at_twice_the_batch(
    network: Network, first: tuple[Arrays, Arrays], second: tuple[Arrays, Arrays]
) -> list[tuple[Shapes, float]]:
    """The check's result, if the net gives two batches at once what the model gives each."""
    (inputs, theirs), (others, later) = first, second
    outputs = [network.blob_names[index] for index in network.outputs]
    if not inputs or not all(x.ndim for x in (*inputs.values(), *map(theirs.__getitem__, outputs))):
        return []
    both = {name: np.concatenate([inputs[name], others[name]]) for name in inputs}
    try:
        ours = check.run(network, both)
    except Error:
        return []
    error = max(check.error_between(np.concatenate([theirs[x], later[x]]), ours[x]) for x in ours)
    return [({name: x.shape for name, x in both.items()}, error)] if error <= TOLERANCE else []
