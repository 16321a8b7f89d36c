"""Runs a service as several processes that share one port."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from voiceenv.errors import SetupError
from voiceenv.rpc.serving.logs import log

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_UNLIMITED_WORKERS = 2  # The services are sized for this many CPUs, which is the default without a cgroup limit.


def default_workers(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """One worker for each CPU of the cgroup's limit, and never more than the CPUs that the process may run on."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    own = Path(next((line[4:] for line in _words(membership) if line.startswith("0::/")), ""))
    quotas = [_words(cgroups / folder / "cpu.max") for folder in (own, *own.parents)]  # cgroup v2.
    quotas.append(_words(cgroups / "cpu/cpu.cfs_quota_us") + _words(cgroups / "cpu/cpu.cfs_period_us"))  # cgroup v1.
    limits = [int(quota[0]) / int(quota[1]) for quota in quotas if len(quota) == 2 and quota[0].isdigit()]
    return min(cpus, math.ceil(min(limits, default=_UNLIMITED_WORKERS)))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def signal_at_end_of(descriptor: int, signal_number: int) -> None:
    """Signal this process when the pipe closes, which happens however its writer dies."""

    def wait() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # The main thread handles these signals.
        while os.read(descriptor, 64):
            pass
        os.kill(os.getpid(), signal_number)

    threading.Thread(target=wait, daemon=True).start()


def supervise(count: int, work: Callable[[int, Callable[[], object]], None], all_started: Callable[[], None]) -> None:
    """Fork `work(number, started)` for each worker, replace any that dies, and pass a stop on to all.

    gRPC does not survive a fork, so this process must not have used it.
    """
    lifeline, kept = os.pipe()
    workers: dict[int, int] = {}
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        for pid in list(workers):
            with suppress(ProcessLookupError):  # The worker has just exited.
                os.kill(pid, signal.SIGTERM)

    def start(number: int) -> int:
        """Fork a worker, and return a pipe that gives one byte once the worker listens."""
        read_end, write_end = os.pipe()
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # The worker unblocks them once it is able to drain.
        if not (pid := os.fork()):
            try:
                os.close(kept)
                signal_at_end_of(lifeline, signal.SIGKILL)
                work(number, lambda: os.write(write_end, b"!"))
                os._exit(0)
            except BaseException:
                log.exception("a worker failed")
            os._exit(1)
        workers[pid] = number
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.close(write_end)
        return read_end

    def listens(pipe: int) -> bool:
        with open(pipe, "rb", buffering=0) as reader:
            return bool(reader.read(1))

    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, stop)
    began = all([listens(pipe) for pipe in [start(number) for number in range(count)]])  # noqa: C419
    if began:
        all_started()
    if stopping or not began:
        stop()
    while workers:
        pid, status = os.wait()
        number = workers.pop(pid, -1)  # As a container's first process, this one also reaps processes of others.
        if number >= 0 and not stopping:
            log.error("a worker died; starting another", extra={"fields": {"exit": os.waitstatus_to_exitcode(status)}})
            time.sleep(0.2)
            listens(start(number))
            if stopping:
                stop()
    if not began:
        raise SetupError("a worker could not start; the log above has the cause")
