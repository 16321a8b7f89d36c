"""One recording's features, outside any dataset."""

import os
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from feature_pipeline.recording import Excerpt, Skip
from feature_pipeline.workers import ClipJob, LocalWorkers, measure_job
from voiceenv.errors import DatasetError, quoted
from voiceenv.features import FEATURE_NAMES

TIMEOUT = 120


def clean_features(file: Path) -> dict[str, float]:
    """Taken in a worker, as in a build, so that the numbers are the same and a crash is an error like any other."""
    if not os.path.isfile(file):
        cause = "it is not a regular file" if os.path.exists(file) else "there is no such file"
        raise DatasetError(f"{quoted(str(file), 200)}: {cause}")
    with closing(LocalWorkers(1, TIMEOUT, partial(measure_job, degraded=False))) as workers:
        outcome = workers.run(ClipJob(os.path.realpath(file), file.suffix.lower(), Excerpt()))
    if isinstance(outcome, Skip):
        raise DatasetError(f"{quoted(str(file), 200)}: {outcome.detail}")
    return dict(zip(FEATURE_NAMES, np.frombuffer(outcome.features, "<f4").tolist(), strict=True))
