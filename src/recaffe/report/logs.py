"""Reading the numbers out of a training log, ours or Caffe's, or one of JSON lines."""

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TextIO

import numpy as np

from recaffe.errors import Error, printable
from recaffe.formats import tokens
from recaffe.formats.files import PathLike, open_input
from recaffe.formats.json_log import Record, parse_record
from recaffe.solvers.scores import TOTAL_LOSS

_NUMBER = r"([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf))(?![\w.])"
# A message follows glog's "file:line] ", or starts the line. The rest of a line may quote a name.
_PREFIX = re.compile(r"[IWEF]\d{4,8} +[\d:.]+ +\w+ +\S+:\d+\] ")
_ITERATION = re.compile(r"Iteration (\d{1,15})\b(?: \([^)]*\))?, (.*)")
_LOSS = re.compile(rf"loss = {_NUMBER}", re.IGNORECASE)
_RATE = re.compile(rf"lr = {_NUMBER}", re.IGNORECASE)
_TESTING = re.compile(r"Testing net(?: \(#(\d{1,9})\))?")
_OUTPUT = re.compile(
    rf"(Train|Test) net output #\d+: (.*) = {_NUMBER}( \(\* .* loss\))?$", re.IGNORECASE
)
_OLD_SCORE = re.compile(rf"Test score #(\d+): {_NUMBER}", re.IGNORECASE)
_TEST_LOSS = re.compile(rf"Test loss: {_NUMBER}", re.IGNORECASE)
# SSD's fork writes the first form, and NVIDIA's the second.
_CLASS = re.compile(rf"class(?: AP )?(\d{{1,9}}): {_NUMBER}$", re.IGNORECASE)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Series(NamedTuple):
    """One curve."""

    #: "solver" for the smoothed loss and the rate; else "train", "test", "test #1" and so on.
    net: str
    name: str
    #: The position in an output blob of several numbers.
    element: int = 0


LOSS, RATE = Series("solver", "loss"), Series("solver", "lr")
#: The name of a test net's whole loss, which `test_compute_loss` logs.
TOTAL = TOTAL_LOSS
#: The name of a detector's average precisions. The element is the class.
BY_CLASS = "AP of class"


@dataclass
class Run:
    path: str
    #: The value of each series, by iteration.
    values: dict[Series, dict[int, float]] = field(default_factory=dict)
    #: The series that count in a loss.
    losses: set[Series] = field(default_factory=lambda: {LOSS})


def read_log(path: PathLike) -> Run:
    with open_input(path) as file:
        text = tokens.decode(file.read()).replace("\ufeff", "").replace("\xa0", " ")
    # A progress bar redraws its line with carriage returns.
    lines = re.split(r"[\r\n]+", text.lstrip())
    is_json = parse_record(lines[0]) is not None
    run = (parse_json_log if is_json else parse_log)(lines, str(path))
    if not run.values:
        raise Error(
            f"{printable(str(path))} has no line of a training log, such as 'Iteration 100, loss = "
            "0.5'. The log goes to stderr, so save it with `caffe train ... 2> train.log`, and "
            "set `display` in the solver. A Python script logs only once it has called "
            "caffe.init_log(), or when started as `caffe run train.py 2> train.log` or with "
            "GLOG_minloglevel=0."
        )
    return run


def parse_log(lines: Iterable[str], path: str) -> Run:
    """Where a resumed run goes back to an earlier iteration, it replaces what followed that."""
    run = Run(path)
    iteration, test_net = None, "test"
    elements: dict[tuple[str, str], int] = {}
    for message in _messages(lines):
        found: tuple[Series, str] | None = None
        if step := _ITERATION.match(message):
            if iteration is not None and int(step[1]) < iteration:
                _forget_after(run, int(step[1]))
            iteration, elements = int(step[1]), {}
            if testing := _TESTING.match(step[2]):
                test_net = f"test #{int(testing[1])}" if int(testing[1] or 0) else "test"
            elif number := _LOSS.match(step[2]):
                found = LOSS, number[1]
            elif number := _RATE.match(step[2]):
                found = RATE, number[1]
        elif output := _OUTPUT.match(message):
            key = ("train" if output[1] == "Train" else test_net), output[2]
            elements[key] = elements.get(key, -1) + 1
            found = Series(*key, elements[key]), output[3]
            if output[4]:
                run.losses.add(found[0])
        elif score := _OLD_SCORE.match(message):
            found = Series(test_net, f"score #{score[1]}"), score[2]
        elif score := _CLASS.match(message):
            found = Series(test_net, BY_CLASS, int(score[1])), score[2]
        elif number := _TEST_LOSS.match(message):
            found = Series(test_net, TOTAL), number[1]
            run.losses.add(found[0])
        if found is not None and iteration is not None:
            run.values.setdefault(found[0], {})[iteration] = float(found[1])
    return run


def parse_json_log(lines: Iterable[str], path: str) -> Run:
    """Lines that are torn, or not a solver's, are passed over."""
    run, last = Run(path), 0
    for record in filter(None, map(parse_record, lines)):
        with contextlib.suppress(TypeError, ValueError, LookupError, OverflowError):
            found, iteration = list(_numbers(record)), record["iteration"]
            if not 0 <= iteration < 10**15:
                continue
            if iteration < last:
                _forget_after(run, iteration)
            last = iteration
            for series, value, is_loss in found:
                run.values.setdefault(series, {})[iteration] = value
                run.losses.update([series] * is_loss)
    return run


def _numbers(record: Record) -> Iterator[tuple[Series, float, bool]]:
    """Each with its series, and whether that counts in a loss."""
    if record["phase"] == "train":
        net = "train"
        yield LOSS, float(record["loss"]), True
        yield RATE, float(record["lr"]), False
    else:
        net = f"test #{int(record['net'])}" if record["net"] else "test"
    for name, value in record["outputs"].items():
        whole, _, label = name.rpartition("/class")
        if whole in record["outputs"] and label.isdecimal():
            yield Series(net, BY_CLASS, int(label)), float(value), False
            continue
        is_loss = name == TOTAL or name in record.get("loss_weights", ())
        for element, each in enumerate(np.array(value, object).flat):
            yield Series(net, name, element), float(each), is_loss


def write_csv(runs: Sequence[Run], file: TextIO) -> None:
    """A row for each log and iteration, and a column for each series."""
    columns = list(dict.fromkeys(series for run in runs for series in run.values))
    columns.sort(key=lambda series: (series.net != "solver", series.net != "train"))
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["log", "iteration", *map(title_of, columns)])
    for run in runs:
        # A spreadsheet would run a cell that starts like a formula. The titles start with a word.
        name = printable(f"./{run.path}" if run.path.startswith(tuple("=+-@")) else run.path)
        for iteration in sorted({step for values in run.values.values() for step in values}):
            cells = (run.values.get(series, {}).get(iteration, "") for series in columns)
            writer.writerow([name, iteration, *cells])


def title_of(series: Series) -> str:
    net = "" if series.net == "solver" else f"{series.net} "
    return printable(f"{net}{series.name}{f'[{series.element}]' if series.element else ''}")


def _messages(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if "Iteration" in line or "Test " in line or "Train " in line or "class" in line:
            line = _COLOUR_CODE.sub("", line[:2000])
            prefix = _PREFIX.search(line)
            yield line[0 if prefix is None else prefix.end() :].strip()


def _forget_after(run: Run, iteration: int) -> None:
    for values in run.values.values():
        while values and next(reversed(values)) > iteration:
            values.popitem()
