"""What an export to PyTorch tells its caller."""

from dataclasses import dataclass

from recaffe.errors import printable
from recaffe.export.report import describe

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class TorchReport:
    """Printing it gives a summary."""

    path: str
    weights_path: str
    #: The parameters of `forward`, and the outputs, with the shapes that they have in the net.
    inputs: Shapes
    outputs: Shapes
    #: For each check, the inputs' shapes and the largest error, as a share of the largest value.
    checks: list[tuple[Shapes, float]]

    @property
    def error(self) -> float:
        return max(error for _, error in self.checks)

    def __str__(self) -> str:
        lines = [f"Wrote {self.path} and {self.weights_path}"]
        for role, shapes in (("input", self.inputs), ("output", self.outputs)):
            lines += [f"  {role} {describe({name: shape})}" for name, shape in shapes.items()]
        for sizes, error in self.checks:
            lines.append(f"Checked in PyTorch with {describe(sizes)}: error {error:.1e}")
        return "\n".join(map(printable, lines))
