"""What every reader returns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from feature_pipeline.recording import Recording
from feature_pipeline.shuffling import shuffle_key


@dataclass
class Source:
    """Labelled recordings from one folder, manifest, protocol or set of shards. They may be a stream."""

    about: dict[str, str]  # `kind`, `name` and whatever else identifies it, for the provenance.
    recordings: Iterable[Recording]
    count: int
    notes: list[str] = field(default_factory=list)  # Warnings for the audit.


def listed(kind: str, name: str, recordings: list[Recording], limit: int | None, notes: Iterable[str] = ()) -> Source:
    """Make a source of files. `limit` samples each class of each split, whatever the order of the files."""
    if limit is not None:
        taken: Counter[tuple[str, int]] = Counter()
        shuffled = sorted(recordings, key=lambda r: shuffle_key(r.name, r.excerpt, r.label, sorted(r.columns.items())))
        recordings = []
        for recording in shuffled:
            key = recording.columns.get("split", ""), recording.label
            taken[key] += 1
            if taken[key] <= limit:
                recordings.append(recording)
    return Source({"kind": kind, "name": name}, recordings, len(recordings), list(notes))
