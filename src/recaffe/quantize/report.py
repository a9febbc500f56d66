"""What a calibration tells its caller."""

from dataclasses import dataclass

from recaffe.errors import printable


@dataclass(frozen=True)
class LayerReport:
    """The errors are those of its result, after the BatchNorm, Scale and activation on it."""

    name: str
    type: str
    #: "int8" if it reads a bottom rounded, and else "float32".
    precision: str
    #: The lowest and highest level of each rounded bottom.
    ranges: list[tuple[float, float]]
    #: The error that it makes of exact bottoms, before its bias is corrected. 0 in float32.
    own_error: float
    #: The error in the whole net, with what the layers before it have added.
    error: float
    #: Why it was left in float32, if it could have been rounded.
    remark: str = ""


@dataclass(frozen=True)
class QuantizeReport:
    """Each error is ‖int8 - float32‖ / ‖float32‖. Printing the report gives a table."""

    path: str
    layers: list[LayerReport]
    #: By blob. The bottoms of a layer that picks, such as DetectionOutput, stand for its tops.
    outputs: dict[str, float]
    #: How many items the ranges come from, and how many others the errors. With no others, the
    #: errors come from the same ones.
    calibrated_on: int
    kept_out: int

    @property
    def error(self) -> float:
        return max(self.outputs.values())

    def __str__(self) -> str:
        rows = [["Layer", "Type", "Precision", "Range", "Own error", "Error", ""]]
        for layer in self.layers:
            ranges = ", ".join(f"{low:.3g} to {high:.3g}" for low, high in layer.ranges)
            errors = [_share(layer.own_error) if ranges else "", _share(layer.error)]
            names = map(printable, (layer.name, layer.type))
            rows.append([*names, layer.precision, ranges, *errors, layer.remark])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        layout = "  ".join(
            f"{{:{side}{width}}}" for side, width in zip("<<<<>><", widths, strict=True)
        )
        lines = [layout.format(*row) for row in rows]
        lines.append("")
        lines += [f"Output {name}: error {_share(error)}" for name, error in self.outputs.items()]
        where = f"{self.kept_out} kept out" if self.kept_out else "the same: none could be kept out"
        lines.append(
            f"Calibrated on {self.calibrated_on} sample(s); errors are measured on {where}."
        )
        rounded = sum(bool(layer.ranges) for layer in self.layers)
        left = sum(bool(layer.remark) for layer in self.layers)
        lines.append(f"Wrote {self.path}: {rounded} layer(s) in int8, {left} left in float32")
        return "\n".join(printable(line.rstrip()) for line in lines)


def _share(error: float) -> str:
    return f"{error:.2%}" if error == 0 or error >= 1e-4 else f"{100 * error:.1g}%"
