"""The steps of a calibration, in order."""

import contextlib
import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format

from recaffe import log
from recaffe.errors import Error, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import PathLike, atomic_file
from recaffe.precision import FLOAT32, INT8
from recaffe.quantize.biases import BiasCorrector
from recaffe.quantize.comparison import output_errors, own_errors, total_errors, with_followers
from recaffe.quantize.model import Model, Plan, Step
from recaffe.quantize.placement import Flow
from recaffe.quantize.ranges import Histogram, choose_ranges
from recaffe.quantize.report import LayerReport, QuantizeReport
from recaffe.quantize.samples import Samples, gather

#: A layer that makes this error by itself stays in float32. Most make a hundredth or two.
_RUINOUS = 0.25
#: An output's error above this is worth a warning.
_LARGE = 0.15
#: How many batches the layers are ranked on, and how many their rows in the report come from.
_FOR_RANKING, _FOR_ROWS = 4, 16


def write_quantized(
    model: Model,
    output: PathLike,
    samples: Any,
    iterations: int,
    clips: bool,
    max_error: float | None,
) -> QuantizeReport:
    _check_output(model, output)
    with tempfile.TemporaryDirectory() as folder:
        calibration = _Calibration(model, gather(model, samples, iterations, Path(folder)), clips)
        plan = calibration.corrected(()) if max_error is None else calibration.within(max_error)
        report = calibration.report(plan, os.fspath(output))
    with atomic_file(output) as temporary:
        temporary.write_bytes(calibration.prototxt(plan).encode())
    if not plan:
        warn(f"every layer of {model.subject} is left in float32, so int8 will be no faster.")
    elif max_error is None and report.error > _LARGE:
        warn(
            f"in int8, an output of {model.subject} is off by {report.error:.0%}. Check the "
            "samples' preprocessing, give more of them, or set max_error."
        )
    return report


class _WritableError(Exception):
    """Leaves `atomic_file` without replacing anything."""


def _check_output(model: Model, output: PathLike) -> None:
    """Before the long work."""
    with contextlib.suppress(_WritableError), atomic_file(output):
        raise _WritableError
    for given in (model.definition.path, model.caffemodel):
        is_file = isinstance(given, str | os.PathLike) and os.path.exists(given)
        if is_file and os.path.exists(output) and os.path.samefile(given or "", output):
            raise Error(f"the output would overwrite {printable(str(given))}. Name another.")


class _Calibration:
    def __init__(self, model: Model, samples: Samples, clips: bool) -> None:
        self.model, self._has_kept_out = model, len(samples) > 1
        self.samples, self.kept_out = samples.divided()
        self.exact = model.part(samples[0])
        products = [step for step in model.steps if self.exact.can_round(step)]
        if not products:
            raise Error(f"{model.subject} has no 2-D Convolution or InnerProduct to run in int8.")
        self.flow = Flow(model.steps, model.outputs, products)
        log.info(f"Finding ranges on {self.samples.items} samples")
        histograms = self._histograms(clips)
        usable = [name for name, histogram in histograms.items() if not histogram.is_blank]
        self.ranges = choose_ranges(histograms, self.flow.groups(usable))
        #: The steps that stay in float32, each with the reason.
        self.left = {
            bottom.step: "its bottom is 0 in every sample"
            for bottom in self.flow.candidates
            if bottom.blob not in self.ranges
        }
        few = self.samples.some(_FOR_RANKING)
        for step, error in own_errors(model, self.exact, self.flow, self.plan(()), few).items():
            if error > _RUINOUS:
                self.left[step] = f"its own error would be {error:.0%}"
        self._corrector = BiasCorrector(model, self.exact, self.samples)

    def plan(self, left: Collection[Step]) -> Plan:
        """The ranges, with some more steps left in float32."""
        plan: Plan = {}
        for bottom in self.flow.rounded({*self.left, *left}):
            low, high = self.ranges[bottom.blob]
            added = plan.setdefault(bottom.step, pb.Int8Parameter()).range.add(min=low, max=high)
            if bottom.slot:
                added.bottom = bottom.slot
        return plan

    def corrected(self, left: Collection[Step]) -> Plan:
        plan = self.plan(left)
        log.info(f"Correcting biases, with {len(plan)} layers in int8")
        self._corrector.correct(plan)
        return plan

    def within(self, bound: float) -> Plan:
        """The plan that leaves out the fewest of the most harmful layers, found by bisection.

        The bound must hold on some of the calibration's samples too, lest it hold by luck.
        """
        sets = self.kept_out, self.samples.some(_FOR_ROWS)

        def holds(plan: Plan) -> bool:
            errors = output_errors(self.model, self.exact, plan, *sets)
            return all(error <= bound for found in errors for error in found.values())

        if holds(whole := self.corrected(())):
            return whole
        ranked = self._by_harm()
        too_few, enough = 0, len(ranked)
        best: Plan = {}
        while enough - too_few > 1:
            count = (too_few + enough) // 2
            if holds(plan := self.corrected(ranked[:count])):
                enough, best = count, plan
            else:
                too_few = count
        self.left |= dict.fromkeys(ranked[:enough], "for max_error")
        return best

    def report(self, plan: Plan, path: str) -> QuantizeReport:
        log.info(f"Measuring the error on {self.kept_out.items} samples")
        model, exact, few = self.model, self.exact, self.kept_out.some(_FOR_ROWS)
        results: dict[Step, str] = {}
        followers: set[Step] = set()
        for step in model.steps:
            if step not in followers and step.reads and step.written is not None:
                chain = with_followers(self.flow, step)
                followers.update(chain)
                results[step] = chain[-1].param.top[0]
        own = own_errors(model, exact, self.flow, self.plan(()), few)
        total = total_errors(model, exact, plan, few, results.values())
        layers = [
            LayerReport(
                step.param.name,
                step.param.type,
                INT8 if step in plan else FLOAT32,
                [(found.min, found.max) for found in plan[step].range] if step in plan else [],
                own.get(step, 0.0),
                total[blob],
                self.left.get(step, ""),
            )
            for step, blob in results.items()
        ]
        (errors,) = output_errors(model, exact, plan, self.kept_out)
        outputs: dict[str, float] = {}
        for blob, error in errors.items():
            name = model.written_names[blob]
            outputs[name] = max(error, outputs.get(name, 0.0))
        kept_out = self.kept_out.items if self._has_kept_out else 0
        return QuantizeReport(path, layers, outputs, self.samples.items, kept_out)

    def prototxt(self, plan: Plan) -> str:
        """A layer that was left in float32 gets an empty `int8_param`."""
        for step in self.model.all_steps:
            if step.written is None:
                continue
            step.written.ClearField("int8_param")
            if step in plan or step in self.left:
                step.written.int8_param.SetInParent()
                step.written.int8_param.MergeFrom(plan.get(step, pb.Int8Parameter()))
        param = self.model.definition.param
        return text_format.MessageToString(param, as_utf8=True, use_short_repeated_primitives=True)

    def _histograms(self, clips: bool) -> dict[str, Histogram]:
        readers = {bottom.blob: bottom.step for bottom in reversed(self.flow.candidates)}
        histograms = {name: Histogram(clips) for name in reversed(readers)}
        for sample in self.samples:
            self.exact.run(sample)
            for name, histogram in histograms.items():
                if not np.isfinite(values := self.exact[name]).all():
                    raise readers[name].place.error(
                        f"in float32, its bottom {self.model.written_names[name]!r} holds NaN or "
                        "infinity. Check the samples' preprocessing, and the weights."
                    )
                histogram.add(values)
        return histograms

    def _by_harm(self) -> list[Step]:
        """By the outputs' error when nothing else is rounded, the largest first."""
        plan, few = self.plan(()), self.samples.some(_FOR_RANKING)
        log.info(f"Trying each of {len(plan)} layers alone")
        harm = {
            step: max(output_errors(self.model, self.exact, {step: param}, few)[0].values())
            for step, param in plan.items()
        }
        return sorted(harm, key=harm.__getitem__, reverse=True)
