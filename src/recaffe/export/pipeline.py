"""The steps of an export, in order."""

import os

import onnx

from recaffe.errors import Error, printable
from recaffe.export.check import check
from recaffe.export.report import ExportReport
from recaffe.export.rule import rule_for
from recaffe.export.sizes import find_sizes
from recaffe.export.source import Source, input_shapes
from recaffe.export.translate import translate
from recaffe.formats.files import PathLike, atomic_file


def export(source: Source, output: PathLike, opset: int, static: bool) -> ExportReport:
    if opset > onnx.defs.onnx_opset_version():
        raise Error(f"opset {opset} needs a newer onnx package than {onnx.__version__}.")
    with atomic_file(output) as temporary:
        for given in (source.definition.path, source.weights):
            if isinstance(given, str | os.PathLike) and _same_file(given, output):
                raise Error(f"the output would overwrite {printable(str(given))}. Name another.")
        outline = source.outline()
        for name, shape in input_shapes(outline).items():
            if 0 in shape:
                raise Error(f"the input {name!r} is empty: {shape}. Give the shape option.")
        for layer in (node.layer for node in outline.nodes if node.layer.type != "Input"):
            try:
                rule_for(layer)
            except Error as error:
                raise layer.place.error(error) from None
        sizes = find_sizes(outline, static)
        network = source.build()
        translation = translate(network, sizes, opset, source.name)
        tried = [sizes.inputs] + [sizes.other_inputs] * (sizes.other_inputs != sizes.inputs)
        errors = check(network, translation, tried)
        temporary.write_bytes(translation.model.SerializeToString())
    checks = list(zip(tried, errors, strict=True))
    return ExportReport(os.fspath(output), opset, translation.inputs, translation.outputs, checks)


def _same_file(first: PathLike, second: PathLike) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
