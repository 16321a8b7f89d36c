"""One recording's features, outside any dataset."""

import os
from contextlib import closing
from pathlib import Path

import numpy as np

from feature_pipeline.recording import Excerpt, Skip
from feature_pipeline.workers import ClipJob, LocalWorkers
from voiceenv.errors import DatasetError, quoted
from voiceenv.features import FEATURE_NAMES

TIMEOUT = 120


def clean_features(file: Path) -> dict[str, float]:
    """Measure in a worker, as a build does, so that the numbers are the same and a crash is an ordinary error."""
    if not os.path.isfile(file):
        cause = "it is not a regular file" if os.path.exists(file) else "there is no such file"
        raise DatasetError(f"{quoted(str(file), 200)}: {cause}")
    with closing(LocalWorkers(1, TIMEOUT)) as workers:
        result = workers.run(ClipJob(os.path.realpath(file), file.suffix.lower(), Excerpt(), degraded=False))
    if isinstance(result, Skip):
        raise DatasetError(f"{quoted(str(file), 200)}: {result.detail}")
    return dict(zip(FEATURE_NAMES, np.frombuffer(result.features, "<f4").tolist(), strict=True))
