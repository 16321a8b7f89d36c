"""A whole build: measure a source, split it, derive the adversarial condition, audit it and write a version."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from feature_pipeline.adversarial import fit_adversarial, mislabel
from feature_pipeline.audit.findings import audit
from feature_pipeline.audit.page import render_page
from feature_pipeline.audit.summary import description, printable
from feature_pipeline.batch import RecordingResult, measure_all
from feature_pipeline.cache import Cache, recipe
from feature_pipeline.clips import LeftOut, Selection, labels_of, select
from feature_pipeline.recording import AUDIO_CONDITIONS, Skip
from feature_pipeline.sources.source import Source
from feature_pipeline.workers import Workers
from voiceenv.csv_cells import guard_formula
from voiceenv.dataset.writing import check_writable, write_dataset
from voiceenv.errors import DatasetError
from voiceenv.features import LABEL_NAMES, N_FEATURES

AUDIT_PAGE, SKIPPED_REPORT = "audit.html", "skipped.csv"


def build(
    source: Source,
    out: Path,
    workers: Workers,
    cache_folder: Path,
    *,
    hold_out: Sequence[str] | None = None,
    provenance: Mapping[str, Any] | None = None,
    on_result: Callable[[RecordingResult], None] = lambda result: None,
) -> str:
    """Add a version to the dataset folder `out` and return its fingerprint. Closes the workers."""
    with closing(workers):
        check_writable(out)
        with closing(Cache(cache_folder)) as cache, closing(measure_all(source.recordings, workers, cache)) as results:
            selection = select(_watched(results, on_result), hold_out)
    with threadpool_limits(1):  # The rounding of a fit follows the number of threads.
        return _write(source, selection, out, provenance or {})


def _watched(
    results: Iterable[RecordingResult], on_result: Callable[[RecordingResult], None]
) -> Iterator[RecordingResult]:
    channels, beyond = set(), False
    for result in results:
        on_result(result)
        channels.add(result.recording.excerpt.channel)
        beyond |= isinstance(result.outcome, Skip) and result.outcome.cause == "no such channel"
        yield result
    if beyond and {1, 2} <= channels and 0 not in channels:  # Each 1 would silently be the other side of its call.
        raise DatasetError("the channels seem to be counted from 1; count them from 0, or write left and right")


def _write(source: Source, selection: Selection, out: Path, provenance: Mapping[str, Any]) -> str:
    clips = selection.clips
    heard = np.frombuffer(b"".join(clip.measurement.features for clip in clips), "<f4").reshape(
        len(clips), -1, N_FEATURES
    )
    tables = {condition: heard[:, number] for number, condition in enumerate(AUDIO_CONDITIONS)}
    labels, splits = labels_of(clips), [clip.split for clip in clips]
    train = np.flatnonzero([split == "train" for split in splits])
    tables["adversarial"], fit = fit_adversarial(tables["clean"], labels, train, np.array([c.group for c in clips]))
    changed = {"adversarial": mislabel([clip.measurement.id for clip in clips], labels, splits)}
    about = {
        "provenance": {"name": source.about["name"], "description": "", "source": source.about, **provenance},
        "build": {"source": source.about, "recipe": recipe(), "adversarial": fit},
        "audit": audit(selection, tables, changed, source.notes),
    }

    def reports(manifest: Mapping[str, Any]) -> dict[str, str]:
        return {AUDIT_PAGE: render_page(description(manifest)), SKIPPED_REPORT: _skipped_csv(selection.left_out)}

    return write_dataset(
        out, clips=selection.rows(), tables=tables, changed_labels=changed, about=about, reports=reports
    )


def _skipped_csv(left_out: Sequence[LeftOut]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(("file", "label", "cause", "reason", "channel", "start", "end"))
    for recording, why in left_out:
        where = (recording.columns.get(name, "") for name in ("channel", "start", "end"))
        cells = map(printable, (recording.name, LABEL_NAMES[recording.label], why.cause, why.detail, *where))
        table.writerow(map(guard_formula, cells))
    return text.getvalue()
