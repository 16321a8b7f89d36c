"""Measures recordings in child processes, so that a file that hangs or crashes a decoder costs only itself."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from feature_pipeline.recording import Excerpt, Measurement, Skip, UnusableAudio
from voiceenv.errors import SetupError

# Causes that may lie with the machine and not the file, so the next build tries again.
TRANSIENT_CAUSES = ("crashed", "timed out", "unreadable")


class ClipJob(NamedTuple):
    audio: str | bytes
    suffix: str
    excerpt: Excerpt


class Workers(Protocol):
    """`run` blocks, and is called from up to `size` threads at once."""

    size: int

    def run(self, job: ClipJob) -> Measurement | Skip: ...

    def close(self) -> None: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def measure_job(job: ClipJob, degraded: bool = True) -> Measurement | Skip:
    from feature_pipeline.audio.measuring import measure

    try:
        return measure(*job, degraded=degraded)
    except UnusableAudio as error:
        return Skip(error.cause, str(error))
    except OSError as error:
        return Skip("unreadable", f"it cannot be read: {error.strerror}")
    except Exception as error:
        return Skip("crashed", f"measuring it failed: {error!r}")


class LocalWorkers:
    """Processes start when first needed, so a build that is all in the cache starts none."""

    def __init__(self, size: int, timeout: float, work: Callable[[ClipJob], Measurement | Skip] = measure_job) -> None:
        self.size = size
        self._timeout, self._work = timeout, work
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["feature_pipeline.worker_start", "feature_pipeline.audio.measuring"])
        self._idle: list[tuple[Any, Connection]] = []
        self._alive: set[Any] = set()
        self._slots, self._lock, self._closed = threading.Semaphore(size), threading.Lock(), False

    def run(self, job: ClipJob) -> Measurement | Skip:
        with self._slots:
            for _ in range(2):  # The first death may have had another cause, such as a lack of memory.
                process, pipe = self._take()
                try:
                    pipe.send(job)
                    if not pipe.poll(self._timeout):
                        self._end(process, pipe)
                        return Skip("timed out", f"it took more than {self._timeout:g} s")
                    outcome: Measurement | Skip = pipe.recv()
                except (EOFError, OSError):
                    code = self._end(process, pipe)
                else:
                    self._idle.append((process, pipe))
                    return outcome
        return Skip("crashed", f"it killed its worker twice (exit code {code})")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._alive:
                process.kill()
            idle, self._idle = self._idle, []
        for process, pipe in idle:
            self._end(process, pipe)

    def _take(self) -> tuple[Any, Connection]:
        with self._lock:
            if self._closed:
                raise SetupError("the workers were stopped")
            if self._idle:
                return self._idle.pop()
            pipe, far_end = self._context.Pipe()
            process = self._context.Process(target=_serve, args=(far_end, self._work, self._timeout), daemon=True)
            try:
                with far_end:
                    process.start()
                pipe.recv()  # Start-up is not counted against the first file.
            except (EOFError, OSError) as error:
                raise SetupError(f"cannot start a worker process ({error!r})") from error
            self._alive.add(process)
            return process, pipe

    def _end(self, process: Any, pipe: Connection) -> int:
        with self._lock:
            self._alive.discard(process)
            process.kill()
            process.join()
        pipe.close()
        return int(process.exitcode)


def _serve(pipe: Connection, work: Callable[[ClipJob], Measurement | Skip], timeout: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pipe.send("ready")
        while True:
            job = pipe.recv()
            signal.alarm(int(timeout) + 10)  # Ends a hung worker whose parent was killed.
            outcome = work(job)
            signal.alarm(0)
            pipe.send(outcome)
    except (EOFError, OSError):
        return
