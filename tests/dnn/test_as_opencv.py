"""OpenCV 4 against OpenCV 5 with `install()`, and against our helpers that need no OpenCV."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support import peers
from support.opencv_nets import SSD, run_with_opencv5, write_net

import caffe

pytestmark = [pytest.mark.live, peers.needs_opencv4]
SCRIPTS = Path(peers.__file__).with_name("opencv_scripts.py")


def differences(ours, theirs, path):
    if isinstance(theirs, dict):
        for key in theirs:
            yield from differences(ours[key], theirs[key], f"{path}/{key}")
    elif isinstance(theirs, Exception) or type(ours) is not type(theirs):
        yield f"{path}: {ours!r:.300} for {theirs!r:.300}"
    elif isinstance(theirs, list | tuple) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif isinstance(theirs, np.ndarray | float):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        is_alike = (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if not (is_alike and np.allclose(ours, theirs, rtol=1e-4, atol=1e-4)):
            yield f"{path}: {ours.shape} {ours.flat[:8]} for {theirs.shape} {theirs.flat[:8]}"
    elif ours != theirs:
        yield f"{path}: {ours!r:.300} for {theirs!r:.300}"


@peers.needs_opencv5
def test_scripts_give_the_same_on_opencv_5(tmp_path):
    write_net(tmp_path, "ssd", SSD)
    peers.run_opencv4_python(SCRIPTS, "theirs", cwd=tmp_path)
    start = "import caffe, runpy; caffe.dnn.install(); runpy.run_path(sys.argv[2], {}, '__main__')"
    run_with_opencv5(start, "ours", SCRIPTS, cwd=tmp_path)
    ours, theirs = (pickle.loads((tmp_path / name).read_bytes()) for name in ("ours", "theirs"))
    assert not (found := list(differences(ours, theirs, ""))), "\n".join(found)


def test_blobs_and_boxes_are_opencvs_to_the_bit(tmp_path):
    rng, calls = np.random.default_rng(0), []
    for _ in range(200):
        shape = (*rng.integers(2, 90, 2), rng.choice([1, 3, 4]))
        size = (shape[1] // 2, shape[0] // 2) if rng.random() < 0.2 else rng.integers(1, 99, 2)
        swaps, crops = bool(shape[2] > 1 and rng.integers(2)), bool(rng.integers(2))
        image = rng.integers(0, 256, shape, np.uint8)
        calls.append(("blobFromImage", image, 0.3, tuple(map(int, size)), (9, 8, 7), swaps, crops))
        boxes, scores = rng.integers(0, 20, (30, 4)).tolist(), rng.random(30).round(1).tolist()
        limits = rng.choice([0.1, 0.3]), rng.choice([0, 0.25, 0.8]), rng.choice([1, 0.9])
        calls.append(("NMSBoxes", boxes, scores, *map(float, limits), int(rng.choice([0, 9]))))
    (tmp_path / "calls").write_bytes(pickle.dumps(calls))
    code = """
        import cv2, pickle
        calls = pickle.load(open("calls", "rb"))
        results = [getattr(cv2.dnn, name)(*rest) for name, *rest in calls]
        pickle.dump(results, open("results", "wb"))
    """
    peers.run_opencv4_python(code, cwd=tmp_path)
    results = pickle.loads((tmp_path / "results").read_bytes())
    for (name, *rest), expected in zip(calls, results, strict=True):
        assert np.array_equal(getattr(caffe.dnn, name)(*rest), expected), (
            np.shape(rest[0]),
            rest[2:],
        )
