"""One contestant's process: `python serve.py JOB`, where JOB is JSON.

This folder runs under each peer's own Python, of which the oldest is 3.6. The job's `program` names
a module here and its `task` a function of that module, which takes the job and returns
`(call, answer)`: the work to time, and a function that lists the first call's results, to check.

Each line of input asks for one turn of calls, and is answered with one line of JSON.
"""

import ctypes
import importlib
import json
import os
import sys
import time

import numpy as np


def peak_memory():
    """The most bytes that were ever resident. Linux's `ru_maxrss` counts the parent's too."""
    if os.name == "nt":
        counters = (ctypes.c_size_t * 9)()  # A PROCESS_MEMORY_COUNTERS.
        process, size = ctypes.c_void_p(-1), ctypes.sizeof(counters)
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(process, counters, size)
        return counters[1]
    if not os.path.exists("/proc/self/status"):
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def wait_until_idle():
    """Thread pools spin for a while after their work, which would slow the next contestant."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def take_turn(call, seconds, calls):
    times, end = [], time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def main():
    job = json.loads(sys.argv[1])
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print is not a reply
    call, answer = getattr(importlib.import_module(job["program"]), job["task"])(job)
    call()
    print(json.dumps("started"), file=replies)
    if answer is not None:
        np.savez(job["answer"], *answer())
    for line in sys.stdin:
        times = take_turn(call, **json.loads(line))
        wait_until_idle()
        print(json.dumps({"times": times, "memory": peak_memory()}), file=replies)


if __name__ == "__main__":
    main()
