"""Worker processes that measure whole files, so that a decoder or a tool that hangs or crashes costs one file.

The limit is on time without progress, since a file may be hours long. The workers are plain subprocesses: unlike those
of `multiprocessing`, they need no `__main__` guard in a user's script and are safe to start beside gRPC.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe

from feature_pipeline.detection.messages import MeasuredFile, Progress, Request, Setup
from feature_pipeline.recording import Skip, UnusableAudio
from voiceenv.errors import SetupError

OnProgress = Callable[[float, float], None]

_START_SECONDS = 600
_ACCEPT_SECONDS = 10  # An idle worker takes a file at once, so one that needs this long is frozen.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_STANDARD_ERROR = 2


class _Worker:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._connection, far_end = Pipe()
        # The worker imports from where this process does, and not from the folder that it happens to be in.
        paths = [os.path.abspath(path) for path in sys.path]
        program = f"import sys; sys.path[:] = {paths!r}; from {__package__}.worker_main import main; "
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-c", f"{program}main({far_end.fileno()}, {float(timeout)})"],
                stdin=subprocess.PIPE,
                stdout=_STANDARD_ERROR,  # What a user's tool prints must not end up in the JSON on standard output.
                pass_fds=[far_end.fileno()],
                env=os.environ | _ONE_THREAD,
                start_new_session=True,  # Ctrl-C is for the parent, which then stops its workers.
            )

    def start(self, setup: Setup) -> None:
        try:
            self._connection.send(setup)
            if not self._connection.poll(_START_SECONDS):
                raise SetupError(f"a worker process did not start within {_START_SECONDS} s")
            if error := self._connection.recv():
                raise error
        except (EOFError, OSError) as error:
            raise SetupError(f"cannot start a worker process (exit code {self.process.wait()})") from error

    def accepts(self, request: Request) -> bool:
        """Hand over a file. Sending a large one has no timeout of its own, so a timer kills a frozen worker."""
        timer = threading.Timer(_ACCEPT_SECONDS, self.process.kill)
        timer.start()
        try:
            self._connection.send(request)
            self._connection.recv()  # Its first report of progress.
        except (EOFError, OSError):
            return False
        finally:
            timer.cancel()
        return True

    def measure(self, on_progress: OnProgress | None) -> MeasuredFile | Skip:
        message: Progress | MeasuredFile | Skip = Progress(0, 0)
        while isinstance(message, Progress):
            if on_progress:
                on_progress(message.done, message.total)
            message = self._receive(message)
        return message

    def stop(self) -> None:
        with self.process, self._connection:
            self.process.kill()

    def _receive(self, last: Progress) -> Progress | MeasuredFile | Skip:
        culprit = f"the tool {last.tool}" if last.tool else "decoding it"
        try:
            if not self._connection.poll(self._timeout):
                raise UnusableAudio("timed out", f"{culprit} made no progress for {self._timeout:g} s")
            message: Progress | MeasuredFile | Skip | SetupError = self._connection.recv()
        except (EOFError, OSError) as error:
            raise UnusableAudio("crashed", f"{culprit} crashed a worker (exit code {self.process.wait()})") from error
        if isinstance(message, SetupError):
            raise message
        return message


class WorkerPool:
    """At most `size` workers, each started when it is first needed. `measure` may be called from many threads."""

    def __init__(self, setup: Setup, size: int, timeout: float) -> None:
        self._setup, self._timeout = setup, timeout
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._slots, self._lock, self._closed = threading.Semaphore(size), threading.Lock(), False

    def measure(self, request: Request, on_progress: OnProgress | None) -> MeasuredFile:
        with self._slots:
            worker = self._hand_over(request)
            try:
                result = worker.measure(on_progress)
            except BaseException:
                self._release(worker, reusable=False)
                raise
            self._release(worker, reusable=True)
        if isinstance(result, Skip):
            raise UnusableAudio(result.cause, result.detail)
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.process.kill()  # The thread that waits for it does the rest.
            while self._idle:
                self._idle.pop().stop()

    def _hand_over(self, request: Request) -> _Worker:
        """A worker that died or froze while it was idle is replaced, since that is not this file's fault."""
        while True:
            worker, is_new = self._acquire()
            accepted = False
            try:
                if is_new:
                    worker.start(self._setup)
                accepted = worker.accepts(request)
            finally:
                if not accepted:
                    self._release(worker, reusable=False)
            if accepted:
                return worker
            if is_new:
                raise UnusableAudio("crashed", f"reading it crashed a worker (exit code {worker.process.returncode})")

    def _acquire(self) -> tuple[_Worker, bool]:
        with self._lock:
            if self._closed:
                raise SetupError("this Detector is closed")
            is_new = not self._idle
            worker = _Worker(self._timeout) if is_new else self._idle.pop()
            self._busy.add(worker)
            return worker, is_new

    def _release(self, worker: _Worker, *, reusable: bool) -> None:
        with self._lock:
            self._busy.remove(worker)
            if reusable and not self._closed:
                self._idle.append(worker)
            else:
                worker.stop()
