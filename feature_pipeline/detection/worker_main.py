"""The program of a Detector's worker process."""

import os
import signal
import threading
from multiprocessing.connection import Connection

from feature_pipeline.detection.measuring import FileMeasurer
from feature_pipeline.detection.messages import MeasuredFile, Progress, Request
from feature_pipeline.recording import Skip, UnusableAudio
from voiceenv.errors import SetupError

_GRACE_SECONDS = 10


def main(descriptor: int, timeout: float) -> None:
    threading.Thread(target=_exit_with_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    connection = Connection(descriptor)

    def report(progress: Progress) -> None:
        # If the parent is gone and the hung code holds the GIL, only this alarm can end the process.
        signal.alarm(int(timeout) + _GRACE_SECONDS)
        connection.send(progress)

    try:
        measurer = FileMeasurer(connection.recv(), report)
        measurer.warm_up()
        connection.send(None)
        while True:
            request = connection.recv()
            report(Progress(0, 0))
            result = _measure(measurer, request)
            signal.alarm(0)
            connection.send(result)
    except SetupError as error:
        connection.send(error)
    except (EOFError, ConnectionError):
        return


def _measure(measurer: FileMeasurer, request: Request) -> MeasuredFile | Skip:
    try:
        return measurer.measure(request)
    except UnusableAudio as error:
        return Skip(error.cause, str(error))
    except OSError as error:
        return Skip("unreadable", f"it cannot be read: {error.strerror}")
    except SetupError:
        raise
    except Exception as error:
        return Skip("crashed", f"measuring it failed: {error!r}")


def _exit_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)  # The parent never writes to this pipe, which closes when the parent ends in any way.
    os._exit(0)
