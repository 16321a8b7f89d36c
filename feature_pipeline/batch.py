"""Runs a source's recordings past the cache and the workers, holding only a few files in memory at a time."""

import hashlib
import os
import stat
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import NamedTuple

from feature_pipeline.cache import Cache
from feature_pipeline.recording import Measurement, Recording, Skip
from feature_pipeline.workers import TRANSIENT_CAUSES, ClipJob, Workers

# Hashing an hour of audio takes longer than measuring its first seconds, so larger files are not read whole.
LARGE_FILE_BYTES = 16 << 20


class RecordingResult(NamedTuple):
    recording: Recording  # Without its bytes.
    outcome: Measurement | Skip
    origin: bytes  # The same for every excerpt of one file.
    cached: bool


def measure_all(
    recordings: Iterable[Recording], workers: Workers, cache: Cache
) -> Generator[RecordingResult, None, None]:
    """Results come in the order in which they finish. Closes the workers."""
    threads = ThreadPoolExecutor(workers.size + 1)  # The extra one reads ahead.
    running: set[Future[RecordingResult]] = set()
    try:
        for recording in recordings:
            running.add(threads.submit(_measure_one, recording, workers, cache))
            if len(running) > 2 * workers.size:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    finally:
        workers.close()
        threads.shutdown(cancel_futures=True)


def _measure_one(recording: Recording, workers: Workers, cache: Cache) -> RecordingResult:
    light = replace(recording, audio="")
    try:
        audio, origin, stamp = _load(recording.audio)
    except FileNotFoundError:
        return RecordingResult(light, Skip("missing", "there is no such file"), b"", False)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        return RecordingResult(light, Skip("unreadable", f"it cannot be read: {cause}"), b"", False)
    suffix = os.path.splitext(recording.name)[1].lower()
    key = hashlib.sha256(ascii((origin, stamp, suffix, recording.excerpt)).encode()).digest()[:16]
    if outcome := cache.get(key):
        return RecordingResult(light, outcome, origin, True)
    outcome = workers.run(ClipJob(audio, suffix, recording.excerpt))
    if not (isinstance(outcome, Skip) and outcome.cause in TRANSIENT_CAUSES):
        cache.put(key, outcome)
    return RecordingResult(light, outcome, origin, False)


def _load(audio: str | bytes) -> tuple[str | bytes, bytes, tuple[int, ...]]:
    """What to hand a worker, a digest of the content and, where that covers only a part, what changes with the rest."""
    if isinstance(audio, str):
        status = os.stat(audio)
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise ValueError("it is not a regular file")
        with open(audio, "rb") as file:
            if status.st_size > LARGE_FILE_BYTES:
                parts = [os.pread(file.fileno(), 1 << 16, status.st_size * part // 16) for part in range(16)]
                stamp = (status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
                return audio, hashlib.sha256(b"".join(parts)).digest()[:16], stamp
            audio = file.read()
    return audio, hashlib.sha256(audio).digest()[:16], ()
