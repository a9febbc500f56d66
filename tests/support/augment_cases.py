"""Resizes, distortions and filters, and what OpenCV 4 makes of them."""

import json
from pathlib import Path

import numpy as np

from support.data_files import pixels
from support.peers import ROOT, run_opencv4_python

RECORDING = ROOT / "tests/data/recorded/augmentation.npz"
MODES = ("LINEAR", "AREA", "NEAREST", "CUBIC", "LANCZOS4")
#: From 24 by 30: smaller, larger, each way at once, whole ratios, a line, and far smaller.
SIZES = [(17, 11), (31, 37), (13, 41), (12, 15), (8, 6), (1, 9), (3, 2), (24, 19)]
CHANGES = {
    "brighter": [("brightness", 20.3)],
    "darker": [("brightness", -31.7)],
    "contrast": [("contrast", 1.37)],
    "paler": [("saturation", 0.61)],
    "richer": [("saturation", 1.43)],
    "hue_up": [("hue", 17.2)],
    "hue_down": [("hue", -17.8)],
    "hue_far": [("hue", 150.1)],
}
FILTERS = (
    *("decolorize", "gauss_blur", "hist_eq", "clahe", "jpeg", "erode", "posterize", "inverse"),
    *("convert_to_hsv", "convert_to_lab"),
)

_SCRIPT = """
import json, sys
import cv2, numpy as np

modes, sizes, changes, filters = json.loads(sys.argv[1])
images = {name: array.transpose(1, 2, 0).copy() for name, array in np.load("in.npz").items()}
out = {}
for mode in modes:
    flag = getattr(cv2, "INTER_" + mode)
    for height, width in sizes:
        resized = cv2.resize(images["small"], (width, height), interpolation=flag)
        out[f"{mode} {height} {width}"] = resized

def scaled(x, factor, term):
    return cv2.addWeighted(x, factor, x, 0, term)

for case, ((name, amount),) in changes.items():
    change = (amount, 0) if name in ("contrast", "saturation") else (1, amount)
    if name in ("brightness", "contrast"):
        out[case] = scaled(images["small"], *change)
    else:
        planes = list(cv2.split(cv2.cvtColor(images["small"], cv2.COLOR_BGR2HSV)))
        planes[name == "saturation"] = scaled(planes[name == "saturation"], *change)
        out[case] = cv2.cvtColor(cv2.merge(planes), cv2.COLOR_HSV2BGR)

def on_luma(change, x):
    if x.shape[2] == 1:
        return change(x)
    y, *rest = cv2.split(cv2.cvtColor(x, cv2.COLOR_BGR2YCrCb))
    return cv2.cvtColor(cv2.merge([change(y), *rest]), cv2.COLOR_YCrCb2BGR)

every = {
    "decolorize": lambda x: cv2.cvtColor(cv2.cvtColor(x, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "gauss_blur": lambda x: cv2.GaussianBlur(x, (7, 7), 1.5),
    "hist_eq": lambda x: on_luma(cv2.equalizeHist, x),
    "clahe": lambda x: on_luma(cv2.createCLAHE(4).apply, x),
    "jpeg": lambda x: cv2.imdecode(cv2.imencode(".jpg", x, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], -1),
    "erode": lambda x: cv2.erode(x, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))),
    "posterize": lambda x: (x & 192) + 32,
    "inverse": cv2.bitwise_not,
    "convert_to_hsv": lambda x: cv2.cvtColor(x, cv2.COLOR_BGR2HSV),
    "convert_to_lab": lambda x: cv2.cvtColor(x.astype("f") / 255, cv2.COLOR_BGR2Lab),
}
for name in filters:
    out[name] = every[name](images["small"])
for name in ("hist_eq", "clahe"):
    out[name + " gray"] = every[name](images["gray"])
np.savez("out.npz", **{name: np.atleast_3d(x).transpose(2, 0, 1) for name, x in out.items()})
"""


def inputs() -> dict[str, np.ndarray]:
    small = pixels(3, 24, 30)
    small[:, :2] = small[0, :2]  # greys, which have no hue
    small[:, 2, :4] = [[0, 255, 0, 0], [0, 255, 0, 255], [0, 255, 255, 255]]
    ramp = np.add.outer(np.arange(96), np.arange(128)) // 3 + pixels(1, 96, 128) // 32
    return {"small": small, "gray": ramp.astype(np.uint8)}


def run_opencv(folder: Path) -> dict[str, np.ndarray]:
    np.savez(folder / "in.npz", **inputs())
    run_opencv4_python(_SCRIPT, json.dumps([MODES, SIZES, CHANGES, FILTERS]), cwd=folder)
    return dict(np.load(folder / "out.npz"))
