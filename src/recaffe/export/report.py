"""What an export tells its caller."""

from dataclasses import dataclass

from recaffe.errors import printable

Shapes = dict[str, tuple[int | str, ...]]


@dataclass(frozen=True)
class ExportReport:
    """Shapes are by name, and a dynamic axis is a string. Printing it gives a summary."""

    path: str
    opset: int
    inputs: Shapes
    outputs: Shapes
    #: For each check, the inputs' shapes and the largest error, as a share of the largest value.
    checks: list[tuple[dict[str, tuple[int, ...]], float]]
    _note: str = ""

    @property
    def error(self) -> float:
        return max(error for _, error in self.checks)

    def __str__(self) -> str:
        lines = [f"Wrote {self.path} (opset {self.opset})"]
        for role, shapes in (("input", self.inputs), ("output", self.outputs)):
            lines += [f"  {role} {describe({name: shape})}" for name, shape in shapes.items()]
        for sizes, error in self.checks:
            lines.append(f"Checked in ONNX Runtime with {describe(sizes)}: error {error:.1e}")
        return "\n".join(map(printable, filter(None, [*lines, self._note])))


def describe(shapes: dict) -> str:
    return ", ".join(f"{name} [{', '.join(map(str, shape))}]" for name, shape in shapes.items())
