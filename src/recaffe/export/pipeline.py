"""The steps of an export, in order."""

import os

import onnx

from recaffe.errors import Error
from recaffe.export.check import check
from recaffe.export.report import ExportReport
from recaffe.export.rule import rule_for
from recaffe.export.sizes import find_sizes
from recaffe.export.source import Source
from recaffe.export.translate import Translation, translate
from recaffe.formats.files import PathLike, atomic_file
from recaffe.graph import Port


def export(source: Source, output: PathLike, opset: int, static: bool) -> ExportReport:
    if opset > onnx.defs.onnx_opset_version():
        raise Error(f"opset {opset} needs a newer onnx package than {onnx.__version__}.")
    with atomic_file(output) as temporary:
        source.refuse_to_overwrite(output)
        source.require_contents()
        outline = source.outline()
        for layer in (node.layer for node in outline.nodes if node.layer.type != "Input"):
            try:
                rule_for(layer)
            except Error as error:
                raise layer.place.error(error) from None
        sizes = find_sizes(outline, static)
        network = source.build()
        ends, by_layer = source.output_ports(network), source.opencv_names()
        inner = by_layer if source.for_opencv else None
        translation = translate(network, sizes, opset, source.name, ends, inner)
        errors = check(network, translation, sizes.tried)
        temporary.write_bytes(translation.model.SerializeToString())
    checks = list(zip(sizes.tried, errors, strict=True))
    note = _opencv_note(source, translation, by_layer)
    return ExportReport(
        os.fspath(output), opset, translation.inputs, translation.outputs, checks, note
    )


def _opencv_note(source: Source, translation: Translation, by_layer: dict[str, Port]) -> str:
    """What a script gets that names no output, if there is a choice."""
    first, *others = ports = translation.output_ports
    if not others:
        return ""
    note = f"A bare forward() in OpenCV 5 gives {first}"
    last = next((name for name in ports if ports[name] in [*by_layer.values()][-1:]), first)
    if source.for_opencv:
        return f"{note}. It lists that output first, where OpenCV 4 listed it last, so go by name."
    return note + "." if last == first else f"{note}, where OpenCV 4 gave {last}. See -for opencv."
