"""The modelled time of a pass or a step on as many workers as the job has threads."""

import statistics
import time

import with_pycaffe

from recaffe.backends.cpu import scaling


def modelled(job):
    """The answer is the time on one worker and on all. Every stage runs on the caller alone."""
    with scaling.recorded():
        call, _ = getattr(with_pycaffe, job["work"])(job)
        call()
        call()
    runs, end = [], time.perf_counter() + job["seconds"]
    while not runs or time.perf_counter() < end:
        with scaling.recorded() as stages:
            call()
        runs.append(stages)
    typical = [
        same[0]._replace(seconds=statistics.median(stage.seconds for stage in same))
        for same in zip(*runs, strict=True)
    ]
    seconds = [scaling.modelled_seconds(typical, workers) for workers in (1, job["threads"])]
    return (lambda: None), lambda: seconds
