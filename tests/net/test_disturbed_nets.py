"""A net stays right among threads and forks, after an interrupt, and after a huge input.

Only public names are used. Tests of threads and memory run in a process of their own: this file,
run as a script, calls the function that its arguments name.
"""

import gc
import itertools
import linecache
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import caffe
from recaffe.net.memory import collector_paused

KINDS = ("default", "lean", "dnn")
pytestmark = pytest.mark.filterwarnings("ignore:the net was read without weights")


def in_a_process(function, *arguments):
    command = [sys.executable, __file__, function.__name__, *map(str, arguments)]
    # With threads of its own, NumPy's OpenBLAS can hang a fork that comes during a product.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    assert result.returncode == 0, result.stderr[-3000:]


def convolution(name, bottom, outputs, kernel=1):
    """It takes the mean of its window over all channels, given 16 of them."""
    return f"""layer {{
        type: "Convolution" name: "{name}" bottom: "{bottom}" top: "{name}"
        convolution_param {{
            num_output: {outputs} kernel_size: {kernel} bias_term: false
            weight_filler {{ value: {1 / (16 * kernel**2)} }}
        }}
    }}"""


INPUT = 'layer { type: "Input" name: "x" top: "x" input_param { shape { dim: [1, 1, 8, 8] } } }'
BODY = f"""{INPUT}
    {convolution("a", "x", 16)}
    layer {{ type: "ReLU" name: "relu" bottom: "a" top: "a" }}
    {convolution("b", "a", 8)}
    {convolution("c", "a", 8)}
    layer {{ type: "Concat" name: "cat" bottom: "b" bottom: "c" top: "cat" }}
    {convolution("y", "cat", 2, kernel=2)}
"""


def picture(side, seed=0):
    return np.random.default_rng(seed).standard_normal((1, 1, side, side), np.float32)


def assert_right(y, x):
    """That `y` is what BODY makes of `x`."""
    a = np.maximum(x.astype(np.float64), 0) / 16
    mean = (a[..., 1:, 1:] + a[..., 1:, :-1] + a[..., :-1, 1:] + a[..., :-1, :-1]) / 4
    assert y.shape == (1, 2, *mean.shape[2:])
    np.testing.assert_allclose(y, mean.repeat(2, axis=1), rtol=1e-5)


class Model:
    """A default, lean or `caffe.dnn` net, fed and run in the same way."""

    def __init__(self, kind, folder, text=BODY):
        self.kind, path = kind, Path(folder, "net.prototxt")
        path.write_text(text)
        if kind == "dnn":
            self.net = caffe.dnn.readNetFromCaffe(str(path))
        else:
            self.net = caffe.Net(str(path), caffe.TEST, lean=kind == "lean")

    def feed(self, x):
        if self.kind == "dnn":
            self.net.setInput(x)
        else:
            self.net.blobs["x"].reshape(*x.shape)
            self.net.blobs["x"].data[...] = x

    def forward(self):
        return self.net.forward() if self.kind == "dnn" else self.net.forward()["y"].copy()

    def check(self, x):
        self.feed(x)
        assert_right(self.forward(), x)


# Threads and forks.


def in_four_threads(work):
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def forward_in_threads(folder):
    x = picture(48)
    for kind in KINDS:
        model = Model(kind, folder)
        model.feed(x)

        def work(_, net=model.net, kind=kind):
            for _ in range(40):
                net.forward() if kind == "dnn" else net.forward(x=x)

        in_four_threads(work)
        assert_right(model.forward(), x)

    # Another thread's picture may come between setInput and forward, but only whole.
    net = Model("dnn", folder).net
    pictures = {side: picture(side) for side in (9, 30, 61, 120)}

    def work_on_own_size(index):
        for _ in range(25):
            net.setInput(list(pictures.values())[index])
            y = net.forward()
            assert_right(y, pictures[y.shape[-1] + 1])

    in_four_threads(work_on_own_size)


def test_threads_may_call_forward_on_one_net(tmp_path):
    in_a_process(forward_in_threads, tmp_path)


class Doorway(caffe.Layer):
    """Passes its bottom on, slowly, and notes how many threads were inside at once."""

    def setup(self, bottom, top):
        self.inside, self.crowds = [], []

    def reshape(self, bottom, top):
        self.linger()
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        self.linger()
        top[0].data[...] = bottom[0].data

    def backward(self, top, propagate_down, bottom):
        self.linger()
        bottom[0].diff[...] = top[0].diff

    def linger(self):
        self.inside.append(None)
        time.sleep(0.001)
        self.crowds.append(len(self.inside))
        self.inside.pop()


def small_solver(folder):
    """Each step on an input of ones subtracts 64 / 1024 from the one weight, `a`."""
    Path(folder, "train.prototxt").write_text(f"""{INPUT} {convolution("a", "x", 1)}
        layer {{
            type: "Python" name: "door" bottom: "a" top: "door"
            python_param {{ module: "__main__" layer: "Doorway" }}
        }}
        layer {{ type: "Reduction" name: "loss" bottom: "door" top: "loss" loss_weight: 1 }}""")
    path = Path(folder, "solver.prototxt")
    net = Path(folder, "train.prototxt").as_posix()
    path.write_text(f'net: "{net}" base_lr: {1 / 1024} lr_policy: "fixed"', "utf-8")
    solver = caffe.get_solver(str(path))
    solver.net.blobs["x"].data[...] = 1
    return solver


def mixed_calls_in_threads(folder):
    solver = small_solver(folder)
    net = solver.net
    net.forward()
    calls = [net.forward, net.backward, net.reshape, lambda: solver.step(1)]
    in_four_threads(lambda index: [calls[index]() for _ in range(10)])
    assert set(net.layer_dict["door"].crowds) == {1}
    assert solver.iter == 10


def test_different_calls_on_a_solvers_net_take_turns(tmp_path):
    in_a_process(mixed_calls_in_threads, tmp_path)


def steps_in_threads(folder):
    solver = small_solver(folder)
    in_four_threads(lambda _: [solver.step(1) for _ in range(10)])
    assert solver.iter == 40
    assert solver.net.params["a"][0].data.item() == 1 / 16 - 40 * 64 / 1024


def test_steps_of_one_solver_take_turns(tmp_path):
    in_a_process(steps_in_threads, tmp_path)


def fork_beside_a_writer(folder):
    text = INPUT + convolution("a", "x", 256) + convolution("y", "a", 256, kernel=3)
    writer, reader = (Model("default", folder, text) for _ in range(2))
    reader.net.share_with(writer.net)
    ones = np.ones((1, 1, 8, 8), np.float32)
    for model in (writer, reader):
        model.feed(ones)
        model.forward()
    stop = threading.Event()

    def write():
        # Always the same numbers, so that a write that the fork cuts short changes nothing.
        while not stop.is_set():
            writer.net.params["y"][0].data[...] = 1 / 144
            writer.forward()

    def in_child():
        signal.alarm(20)
        right = False
        try:
            right = all(np.allclose(model.forward(), 1, rtol=1e-4) for model in (reader, writer))
        finally:
            os._exit(0 if right else 1)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            for attempt in range(10):
                time.sleep(0.001 * attempt)
                child = os.fork() or in_child()
                assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
        finally:
            stop.set()
        writing.result()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_forked_while_a_thread_writes_shared_weights_can_use_both_nets(tmp_path):
    in_a_process(fork_beside_a_writer, tmp_path)


# Ctrl-C.

#: How many of a call's lines are tried, spread over them all. The slow tests try every one.
samples = pytest.mark.parametrize("samples", [60, pytest.param(10**9, marks=pytest.mark.slow)])


def interrupt(work, at=None):
    """Run `work`, raising KeyboardInterrupt at the package's `at`-th line. Count its lines."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        if "caffe" not in frame.f_globals.get("__name__", "").partition(".")[0]:
            return None
        # Tracing also stops between a `with` block and the release of its lock. Signals do not.
        text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        if event == "line" and not text.lstrip().startswith("with "):
            lines += 1
            if lines - 1 == at:
                raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    with np.errstate():
        sys.settrace(trace)
        try:
            work()
        except KeyboardInterrupt:
            if at is None or lines <= at:
                raise
        finally:
            sys.settrace(before)
    return lines


def settled(kind, folder, side):
    """A net that has run often enough at one size to take whatever shortcut it has."""
    model = Model(kind, folder)
    model.feed(picture(side))
    for _ in range(4):
        model.forward()
    return model


@pytest.mark.parametrize("kind", ["default", "lean"])
@pytest.mark.parametrize("side", [5, 20])
def test_an_interrupted_reshape_leaves_a_blob_of_one_shape(tmp_path, kind, side):
    for at in itertools.count():
        model = settled(kind, tmp_path, 8)
        blob = model.net.blobs["x"]
        lines = interrupt(lambda blob=blob: blob.reshape(1, 1, side, side), at)
        assert blob.data.shape == blob.diff.shape == tuple(blob.shape)
        assert blob.count == blob.data.size
        assert blob.width in (8, side)
        blob.data[...] = x = picture(blob.width, seed=1)
        assert_right(model.forward(), x)
        model.check(picture(side, seed=2))
        if lines <= at:
            break
    assert at > 0


@samples
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("side", [5, 20])
def test_the_pass_after_an_interrupted_one_is_right(tmp_path, kind, side, samples):
    x = picture(side, seed=1)

    def resize_and_run(model, at=None):
        """Three passes: later ones may set up shortcuts of their own."""
        return interrupt(lambda: [model.feed(x), *(model.forward() for _ in range(3))], at)

    resize_and_run(settled(kind, tmp_path, 8))  # Compiling is not among the lines to count.
    lines = resize_and_run(settled(kind, tmp_path, 8))
    assert lines > 0
    points = np.random.default_rng(side).permutation(lines)[:samples]
    for turn, at in enumerate(points):
        model = settled(kind, tmp_path, 8)
        resize_and_run(model, at)
        for seed, size in enumerate((side, side, side, 8) if turn % 3 else (8, 8, side), 2):
            model.check(picture(size, seed))


# Huge inputs.

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads the memory from /proc")


def megabytes(field):
    gc.collect()
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def refuse_then_accept(folder):
    import resource

    # At 1000 pixels square, these tops are 6 GB each and are all needed at once.
    wide = [f"wide{index}" for index in range(8)]
    text = INPUT + "".join(convolution(name, "x", 1500) for name in wide)
    bottoms = " ".join(f'bottom: "{name}"' for name in wide)
    text += f'layer {{ type: "Eltwise" name: "y" {bottoms} top: "y" }}'

    def check(model, side):
        model.feed(x := picture(side))
        np.testing.assert_allclose(model.forward(), (x / 2).repeat(1500, axis=1), rtol=1e-5)

    check(Model("default", folder, text), 8)
    limit = int(megabytes("VmSize") + 2048) << 20
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
    for kind, has_run in itertools.product(KINDS, (False, True)):
        model = Model(kind, folder, text)
        if has_run:
            check(model, 8)
        with pytest.raises(caffe.Error, match="memory"):
            check(model, 1000)
        for side in (8, 11, 3):
            check(model, side)


@on_linux
def test_a_net_that_refused_a_huge_input_accepts_small_ones(tmp_path):
    in_a_process(refuse_then_accept, tmp_path)


def test_an_interrupt_does_not_leave_the_collector_off():
    def pause():
        with collector_paused():
            assert not gc.isenabled()

    lines = interrupt(pause)
    assert lines > 3
    for at in range(lines):
        interrupt(pause, at)
        assert gc.isenabled(), at


def one_huge_picture(folder):
    for kind in KINDS:
        model = Model(kind, folder)
        for _ in range(3):
            model.check(picture(64))
        before = megabytes("VmRSS")
        model.feed(picture(1200))
        assert model.forward().shape == (1, 2, 1199, 1199)
        for _ in range(3):
            model.check(picture(64))
        # Each of `a` and `cat` took 88 MiB.
        assert megabytes("VmRSS") - before < 40, kind


@on_linux
def test_memory_returns_after_one_huge_picture(tmp_path):
    in_a_process(one_huge_picture, tmp_path)


def one_huge_picture_held(folder):
    model = Model("default", folder)
    model.check(picture(64))
    before = megabytes("VmRSS")
    model.feed(picture(1200))
    model.forward()
    held = model.net.blobs["cat"].data
    model.check(picture(64))
    assert megabytes("VmRSS") - before > 80
    del held
    model.check(picture(64))
    assert megabytes("VmRSS") - before < 40


@on_linux
def test_memory_that_a_script_held_returns_once_it_lets_go(tmp_path):
    in_a_process(one_huge_picture_held, tmp_path)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
