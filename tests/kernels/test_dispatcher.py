import multiprocessing
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.kernels import Side

import caffe
from recaffe.backends import get_backend
from recaffe.backends.cpu import threads
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.programs import bands, winograd, winograd_cost
from recaffe.backends.cpu.programs.band_plans import Sized
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import DENSE, DEPTHWISE, Link, Work
from recaffe.backends.cpu.programs.maps import EpilogueForm
from recaffe.schedule.attributes import Window

SAME = Window((3, 3), (1, 1), (1, 1), (1, 1))


def all_directions(thread_count, seed=0):
    side = Side(get_backend("cpu", threads=thread_count), seed)
    x, weights = side.random((2, 24, 20, 20)), side.random((24, 24, 3, 3), parameter=True)
    y, dx, dweights = side.zeros(x.shape), side.zeros(x.shape), side.zeros(weights.shape)
    convolve, add_filter_gradient = side.convolution(x, weights, SAME)
    convolve(x=x, y=y)
    convolve(x=y, y=dx, transposed=True)
    add_filter_gradient(y, dweights)
    return b"".join(tensor.read_host().tobytes() for tensor in (y, dx, dweights))


@pytest.mark.parametrize("thread_count", [1, 2, 7])
def test_the_same_thread_count_gives_the_same_bits(thread_count):
    first = all_directions(thread_count)
    for repeat in range(20):
        time.sleep(0.02 * (repeat % 5 == 0))  # Long enough for the workers to fall asleep.
        assert all_directions(thread_count) == first


def test_callers_in_several_threads_get_the_bits_they_would_alone():
    alone = [all_directions(3, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda index: all_directions(3, index % 4), range(40)))
    assert together == alone * 10


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_starts_workers_of_its_own():
    expected = all_directions(3)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(all_directions(3) != expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_kernels_flush_denormals_but_leave_the_callers_arithmetic_alone():
    side = Side(get_backend("cpu", threads=1))
    x = side.given(np.full(4, 1e-30))
    side.map(side.value(x) * 1e-10, x)
    assert not x.read_host().any()
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize(
    ("channels", "outputs", "size", "kernel"),
    [(64, 64, 56, 3), (256, 256, 14, 3), (512, 512, 7, 3), (2048, 512, 7, 1), (16, 64, 56, 1)],
)
def test_one_image_makes_tasks_for_64_threads(channels, outputs, size, kernel):
    target = get_backend("cpu", threads=2, width=8, registers=16).machine.target
    window = Window((kernel,) * 2, (1, 1), (kernel // 2,) * 2, (1, 1))
    geometry = Geometry((1, channels, size, size), (1, outputs, size, size), window, 1)
    program = Program(target, threads=64)
    if scheme := winograd_cost.choose(target, geometry, True):
        key = geometry, scheme, True, None, (channels, outputs), EpilogueForm()
        if blocks := winograd.measure_blocks(target, 64, geometry, scheme):
            winograd.forward_in_blocks(program, *blocks.key, *key)
        else:
            winograd.forward(program, *key)
    else:
        run_alone(program, Work(DENSE, channels, outputs, 1, window), size)
    counts = [tasks for tasks, *_ in program.stages]
    assert max(counts) >= 56  # A task has whole rows of the image.
    assert min(counts) >= 32


def test_one_small_image_makes_depthwise_tasks_for_64_threads():
    program = Program(get_backend("cpu").machine.target, threads=64)
    run_alone(program, Work(DEPTHWISE, 1024, 1024, 1024, SAME), 14)
    assert program.stages[0][0] >= 32


def run_alone(program, work, size):
    link = Sized(Link(work, program.target), size, size, size, size)
    ends = bands.Ends(1, work.channels, work.outputs, size, size)
    measures = bands.measure((link,), ends, bands.inner_words(()), program.threads)
    bands.run_chain(program, *measures.key, 0, None, EpilogueForm())


def test_thread_count_follows_the_cores_the_workers_and_the_environment(monkeypatch):
    monkeypatch.delenv("CAFFE_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    assert threads.thread_count() == 4
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert threads.thread_count() == 2
    monkeypatch.setenv("CAFFE_NUM_THREADS", "9")
    assert threads.thread_count() == 9
    monkeypatch.setenv("CAFFE_NUM_THREADS", "many")
    with pytest.raises(caffe.Error, match="CAFFE_NUM_THREADS must be from 1"):
        threads.thread_count()
