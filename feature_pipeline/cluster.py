"""Runs jobs on a Ray cluster. Each task hands its job to a supervised process, as a local build does."""

import logging
import math
import socket
import threading
from functools import cache
from typing import TypeVar
from urllib.parse import urlsplit

from feature_pipeline.cache import recipe
from feature_pipeline.extractors import Extractor
from feature_pipeline.recording import Skip
from feature_pipeline.workers import Job, LocalWorkers, usable_cores
from voiceenv.errors import SetupError, import_extra, quoted

T = TypeVar("T")

MAX_TASKS = 1024  # Each task in flight occupies a thread of this process.
RETRIES = 5
CONNECT_SECONDS = 5


class RayWorkers:
    """A pool of Ray tasks. Audio is sent with each task, so the nodes need no shared disk.

    A job that needs a file of this machine, such as a large recording or a user's tool, runs here instead.
    """

    def __init__(self, address: str, size: int | None, timeout: float) -> None:
        self._ray = ray = import_extra("ray", "ray")
        _check_reachable(address)
        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise SetupError(f"cannot join the Ray cluster at {address}: {quoted(str(error), 200)}") from error
        # Keep twice as many tasks in flight as there are cores, so that one is waiting whenever another ends.
        self.size = min(MAX_TASKS, size or 2 * max(1, math.ceil(ray.cluster_resources().get("CPU", 0))))
        self._task = ray.remote(num_cpus=1, max_retries=RETRIES)(_run_on_node)
        self._timeout, self._closed = timeout, False
        self._tasks, self._change = 0, threading.Condition()
        self._local = LocalWorkers(usable_cores(), timeout)

    def run(self, job: Job[T]) -> T | Skip:
        if job.needs_local_files:
            return self._local.run(job)
        with self._change:
            if self._closed:
                raise SetupError("the workers were stopped")
            self._tasks += 1
        try:
            return self._run_remotely(job)
        finally:
            with self._change:
                self._tasks -= 1
                self._change.notify_all()

    def close(self) -> None:
        with self._change:
            self._closed = True
            # Ray must not be shut down while a thread is waiting on it.
            self._change.wait_for(lambda: not self._tasks, CONNECT_SECONDS)
        self._local.close()
        self._ray.shutdown()

    def _run_remotely(self, job: Job[T]) -> T | Skip:
        task = self._task.remote(job, self._timeout, recipe() | _versions(job.extractor))
        try:
            while not self._ray.wait([task], timeout=0.5)[0]:
                if self._closed:
                    raise SetupError("the workers were stopped")
            result: T | Skip = self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            # A bad file can kill only the task's child process. So the cluster is at fault, and no file is skipped.
            cause = str(getattr(error, "cause", error)).strip().rpartition("\n")[2]
            raise SetupError(
                f"the Ray cluster failed: {quoted(cause, 300)}; finished clips are in the cache"
            ) from error
        return result


def _check_reachable(address: str) -> None:
    """Fail at once on a wrong address, which Ray itself would keep trying for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("write HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"cannot reach a Ray cluster at {quoted(address)}: {cause}") from error


@cache
def _node_worker(timeout: float) -> LocalWorkers:
    return LocalWorkers(1, timeout)


def _run_on_node(job: Job[T], timeout: float, wanted: dict[str, str]) -> T | Skip:
    _require_same(recipe(), wanted)
    _require_same(_versions(job.extractor), wanted)
    return _node_worker(timeout).run(job)


def _versions(extractor: Extractor) -> dict[str, str]:
    return {f"{extractor.name} version": extractor.version, **extractor.library_versions()}


def _require_same(own: dict[str, str], wanted: dict[str, str]) -> None:
    if other := [f"{name} {value}, not {wanted.get(name)}" for name, value in own.items() if value != wanted.get(name)]:
        raise SetupError(f"a node would give other numbers, since it has {'; '.join(other)}")
