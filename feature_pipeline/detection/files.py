"""Finds the files to judge in files and folders, and judges them side by side."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from feature_pipeline.detection.results import Detection, Failure
from feature_pipeline.recording import UnusableAudio
from feature_pipeline.sources.folder import NOT_AUDIO
from feature_pipeline.sources.paths import walk

if TYPE_CHECKING:
    from feature_pipeline.detection.detector import Detector

_NOT_AUDIO = (*NOT_AUDIO, ".html", ".htm", ".toml")  # An earlier run's page, or a config, may lie beside the audio.


def find_files(paths: Iterable[str]) -> list[str | Failure]:
    """Each file once, in order, and a Failure for each folder that cannot be listed or holds no audio."""
    found: list[str | Failure] = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
            continue
        errors: list[OSError] = []
        files = [
            os.path.join(folder, name)
            for folder, names in walk(Path(path), errors.append)
            for name in names
            if not name.lower().replace(":", ".").endswith(_NOT_AUDIO)
        ]
        found += files
        found += [Failure(str(error.filename), f"the folder cannot be read: {error.strerror}") for error in errors]
        if not files and not errors:
            found.append(Failure(path, "the folder holds no audio file"))
    return list(dict.fromkeys(found))


def detect_files(
    detector: "Detector", files: Sequence[str | Failure], threads: int, on_progress: Callable[[float], None]
) -> list[Detection | Failure]:
    """The results in the order of `files`. `on_progress` gets each advance, as a share of one file."""

    def detect(file: str | Failure) -> Detection | Failure:
        reported = 0.0

        def advance(done: float, total: float) -> None:
            nonlocal reported
            if total and done / total > reported:
                on_progress(done / total - reported)
                reported = done / total

        try:
            return file if isinstance(file, Failure) else detector.detect(file, on_progress=advance)
        except UnusableAudio as error:
            return Failure(str(file), str(error))
        finally:
            advance(1, 1)

    executor = ThreadPoolExecutor(threads)
    try:
        return list(executor.map(detect, files))
    finally:
        executor.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, closing the detector ends what is running.
