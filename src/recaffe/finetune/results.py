"""What a fine-tuning leaves once its solver has run. Paths are from the run's folder."""

import csv
import importlib.util
import io
from pathlib import Path

import numpy as np

from recaffe.data.preprocessor import Preprocessor
from recaffe.errors import Error, warn
from recaffe.finetune import layout
from recaffe.finetune.classifying import PictureClassifier
from recaffe.finetune.models import load_trained, read_deploy
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import atomic_file
from recaffe.formats.lists import ListedFiles, read_image_list
from recaffe.net import Network
from recaffe.report.confusion import confusion_rows, confusion_svg
from recaffe.report.curves import plot
from recaffe.report.logs import read_log, write_csv
from recaffe.solvers import Solver


def write_model(solver: Solver) -> int:
    """Write the best weights, and return their step. A few pictures are soon all right, so of the
    tests that tie with the best, the very last counts: its weights have learned more."""
    assert solver.best is not None
    (step, score, weights), param = solver.best, solver.param
    assert weights is not None
    steps, scores = solver.history.score(param.best_score, param.best_test_net)
    if (steps[-1], scores[-1]) == (solver.iter, score) and not param.ema_decay:
        step, weights = solver.iter, layout.WEIGHTS
        solver.net.save(weights)
    network = Network(read_deploy(layout.DEPLOY), pb.TEST)
    load_trained(network, weights)
    network.save(layout.WEIGHTS)
    return step


def write_confusion(pictures: Path) -> np.ndarray:
    """Test the model's files as `caffe classify` runs them, on a list. Returns the counts."""
    prepare = Preprocessor(layout.NET)
    model = PictureClassifier(read_deploy(layout.DEPLOY), layout.WEIGHTS, layout.LABELS, prepare)
    counts, files = np.zeros((len(model.labels),) * 2, np.int64), ListedFiles(pictures)
    for image in read_image_list(pictures):
        if not 0 <= image.label < len(counts):
            raise Error(f"{pictures}:{image.line}: there is no class {image.label}.")
        counts[image.label, model.scores(files.find(image.name)).argmax()] += 1
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(confusion_rows(counts, model.labels))
    # Excel takes a file for UTF-8 only if it has the mark.
    _write(f"{layout.CONFUSION}.csv", table.getvalue().encode("utf-8-sig"))
    _write(f"{layout.CONFUSION}.svg", confusion_svg(counts, model.labels))
    return counts


def write_curves(log: str) -> None:
    runs, table = [read_log(log)], io.StringIO()
    write_csv(runs, table)
    _write(f"{layout.CURVES}.csv", table.getvalue().encode())
    if importlib.util.find_spec("matplotlib"):
        _write(f"{layout.CURVES}.svg", plot(runs, "svg"))
    else:
        warn(
            f'{layout.CURVES}.csv is not drawn, for want of Matplotlib: pip install "recaffe[viz]"'
        )


def _write(name: str, content: bytes) -> None:
    with atomic_file(name) as path:
        path.write_bytes(content)
