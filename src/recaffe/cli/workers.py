"""The processes of `caffe train` with several workers: starting them, and being one."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recaffe import log
from recaffe.cli.signals import SIGNALS
from recaffe.errors import Error
from recaffe.gpus import gpu_devices
from recaffe.settings import current_backend, next_seed, set_random_seed, settings
from recaffe.solvers.team import Team, cuda_device_of, require_transport

_MEETING_FILE = "CAFFE_MEETING_FILE"
# How long the others get to notice that one worker has failed, and say so, before they are killed.
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Placement:
    """Where this process stands among the workers of the run, and among those of its machine."""

    rank: int
    size: int
    local_rank: int

    @classmethod
    def from_environment(cls) -> "Placement | None":
        """From the variables that torchrun and `launch_workers` set. None for a lone process."""
        names = ("RANK", "WORLD_SIZE")
        has_meeting = "MASTER_ADDR" in os.environ or _MEETING_FILE in os.environ
        if not (has_meeting and all(name in os.environ for name in names)):
            return None
        rank, size = (_number(name, 0) for name in names)
        if not rank < size:
            raise Error(f"RANK is {rank}, but it must be below WORLD_SIZE, which is {size}.")
        if size == 1:
            return None
        return cls(rank, size, _number("LOCAL_RANK", 0))


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, str(default))
    if not text.isdecimal():
        raise Error(f"The environment variable {name} must be a whole number, not {text!r}.")
    return int(text)


def share_out_cores() -> None:
    """Give every backend the `cpu` backend's count of threads, which allows for the neighbours."""
    from recaffe.backends.cpu.threads import thread_count

    os.environ["CAFFE_NUM_THREADS"] = str(thread_count())


@contextlib.contextmanager
def joined(placement: Placement, timeout: float) -> Iterator[Team]:
    """Be one of the workers for the length of a block."""
    team = Team(
        placement.rank,
        placement.size,
        os.environ.get(_MEETING_FILE),
        cuda_device_of(current_backend()),
        timeout,
    )
    settings.rank, settings.workers = placement.rank, placement.size
    failed = True
    try:
        # Workers interleave one shuffled order, so they need one seed even if the solver has none.
        set_random_seed(team.gather(next_seed())[0])
        log.info(f"Training with {placement.size} workers.")
        yield team
        # Nobody hangs up while rank 0 is still writing, or has failed to.
        team.any_of(False)
        failed = False
    finally:
        settings.rank, settings.workers = 0, 1
        team.close(failed)


def launch_workers(count: int, words: Sequence[str]) -> int:
    """Run `caffe WORDS` in `count` processes on this machine, and pass signals on to them."""
    if getattr(sys, "frozen", False):
        raise Error("A frozen program has no Python with which to start workers. Use one GPU.")
    require_transport(on_cuda="cuda:0" in gpu_devices())
    with tempfile.TemporaryDirectory(prefix="caffe-") as folder, contextlib.ExitStack() as stack:
        shared = {
            "WORLD_SIZE": str(count),
            "LOCAL_WORLD_SIZE": str(count),
            _MEETING_FILE: os.path.join(folder, "meeting"),
        }
        workers: list[subprocess.Popen[bytes]] = []
        for rank in range(count):
            environment = os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
            command = [sys.executable, "-m", "caffe", *words]
            workers.append(stack.enter_context(subprocess.Popen(command, env=environment)))
            stack.callback(workers[-1].kill)

        def pass_on(number: int, frame: object) -> None:
            # A Windows console has told each of its processes, and there we could only kill them.
            for worker in workers if os.name != "nt" else ():
                worker.send_signal(number)

        for number in SIGNALS.values():
            stack.callback(signal.signal, number, signal.signal(number, pass_on))
        _watch(workers)
    return 0


def _watch(workers: Sequence[subprocess.Popen[bytes]]) -> None:
    """Wait for all to finish, or raise soon after the first has failed."""
    while True:
        statuses = [worker.poll() for worker in workers]
        if any(statuses):
            break
        if None not in statuses:
            return
        time.sleep(0.1)
    # One that was killed is the cause; one that exited may only have lost contact with it.
    status, rank = min((status, rank) for rank, status in enumerate(statuses) if status)
    deadline = time.monotonic() + _GRACE_SECONDS
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(max(deadline - time.monotonic(), 0))
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    raise Error(f"Worker {rank} {ending}. Add -resume to go on from the last snapshot.")
