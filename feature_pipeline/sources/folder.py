"""Recordings in folders named for their class, at any depth: `real/`, `train/Spoof/batch 2/`."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from feature_pipeline.recording import Recording
from feature_pipeline.sources.paths import shown, walk
from feature_pipeline.sources.vocabulary import LABELS, SPLITS, squash
from voiceenv.errors import DatasetError, quoted

# Files with any other extension are tried as audio, since recorders use all kinds of extension, or none.
NOT_AUDIO = (
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".lab", ".textgrid", ".srt", ".vtt", ".log"),
    *(".jpg", ".jpeg", ".png", ".pdf", ".xlsx", ".ini", ".db", ".npy", ".parquet", ".py", ".zone.identifier"),
)
MIN_GROUP_FOLDERS = 3
_CLASS_FOLDERS = {
    word + tail: label
    for word, label in LABELS.items()
    for tail in ("", "s", "audio", "audios", "voice", "voices", "speech", "samples")
}


def read_folder(root: Path) -> tuple[list[Recording], list[str]]:
    """Return the recordings, and warnings about the files that were not read."""
    recordings, strays = [], []
    for folder, files in walk(root):
        parts = Path(folder).relative_to(root).parts
        files = [file for file in files if not file.lower().replace(":", ".").endswith(NOT_AUDIO)]
        labels = {_CLASS_FOLDERS[word] for word in map(squash, parts) if word in _CLASS_FOLDERS}
        if len(labels) > 1 and files:
            raise DatasetError(
                f"the folder {quoted('/'.join(parts), 120)} is named both real and fake; "
                "rename it, or build from the folder that holds the two classes"
            )
        names = [shown("/".join((*parts, file))) for file in files]
        if not labels:
            strays += names
            continue
        splits = [SPLITS[word] for word in map(squash, parts) if word in SPLITS]
        others = [shown(part) for part in parts if squash(part) not in _CLASS_FOLDERS and squash(part) not in SPLITS]
        columns = ({"split": splits[-1]} if splits else {}) | ({"folder": "/".join(others)} if others else {})
        for name, file in zip(names, files, strict=True):
            recordings.append(Recording(name, os.path.join(folder, file), min(labels), columns))
    unsplit = [recording.name for recording in recordings if "split" not in recording.columns]
    if 0 < len(unsplit) < len(recordings):
        raise DatasetError(f"{quoted(unsplit[0], 120)} is in no split's folder, though other files are; move it to one")
    notes = [
        f"{len(strays)} files lie in no real or fake folder and were not read, such as {quoted(example, 120)}"
        for example in strays[:1]
    ]
    return _with_group_keys(recordings), notes


def _with_group_keys(recordings: list[Recording]) -> list[Recording]:
    """Sub-folders tend to be speakers or sessions, so each stays in one split, if its class has enough of them."""
    paths: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for recording in recordings:
        paths[recording.label].add(tuple(recording.columns.get("folder", "").split("/")))
    depths = {}
    for label, folders in paths.items():
        levels = range(1, max(map(len, folders)) + 1)
        depths[label] = next((n for n in levels if len({folder[:n] for folder in folders}) >= MIN_GROUP_FOLDERS), 0)
    return [
        replace(r, group_key="/".join(r.columns.get("folder", "").split("/")[: depths[r.label]])) for r in recordings
    ]
