"""What an import tells its caller."""

from dataclasses import dataclass

from recaffe.errors import printable
from recaffe.export.report import describe

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class ImportReport:
    """Shapes are by name. Printing it gives a summary."""

    prototxt_path: str
    caffemodel_path: str
    inputs: Shapes
    outputs: Shapes
    #: The layer types and fields in the net that Caffe 1.0 lacks.
    extras: tuple[str, ...]
    #: For each check, the inputs' shapes and the largest error, as a share of the largest value.
    checks: list[tuple[Shapes, float]]
    #: What ran the ONNX model.
    runtime: str

    @property
    def error(self) -> float:
        return max(error for _, error in self.checks)

    def __str__(self) -> str:
        reader = f"with {', '.join(self.extras)}" if self.extras else "for Caffe 1.0"
        lines = [f"Wrote {self.prototxt_path} and {self.caffemodel_path} ({reader})"]
        for role, shapes in (("input", self.inputs), ("output", self.outputs)):
            lines += [f"  {role} {describe({name: shape})}" for name, shape in shapes.items()]
        for sizes, error in self.checks:
            lines.append(
                f"Checked against {self.runtime} with {describe(sizes)}: error {error:.1e}"
            )
        if len(self.checks) == 1:
            lines.append("The net is for this batch size only.")
        return "\n".join(map(printable, lines))
