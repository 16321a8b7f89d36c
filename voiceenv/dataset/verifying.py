"""Checks every byte of every version in a dataset folder against its fingerprint."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from voiceenv.dataset import reading
from voiceenv.dataset.case_sets import reading as case_sets
from voiceenv.dataset.files import Layout, VersionFiles
from voiceenv.dataset.reading import FINGERPRINT, POINTER, STARTER, VERSIONS, current_fingerprint
from voiceenv.errors import DatasetError


class VersionCheck(NamedTuple):
    """The result for one version. `problem` is empty if it is intact, and `fingerprint` if the pointer is at fault."""

    kind: str
    fingerprint: str
    current: bool
    problem: str


def verify_folder(root: Path | None) -> Iterator[VersionCheck]:
    """Check a dataset folder, by default the bundled one. Raises a DatasetError if the folder is no dataset."""
    root = root or STARTER
    parts = [(root, reading.LAYOUT), (case_sets.case_set_folder(root), case_sets.LAYOUT)]
    present = [part for part in parts if any(os.path.exists(part[0] / name) for name in (POINTER, VERSIONS))]
    if not present:
        current_fingerprint(root)  # It raises the error that says what the folder lacks.
    for folder, layout in present:
        yield from _verify_versions(folder, layout)


def _verify_versions(folder: Path, layout: Layout) -> Iterator[VersionCheck]:
    try:
        current = current_fingerprint(folder)
    except DatasetError as error:
        current = ""
        yield VersionCheck(layout.kind, "", True, str(error))
    try:
        names = {name for name in os.listdir(folder / VERSIONS) if FINGERPRINT.fullmatch(name)}
    except FileNotFoundError:
        names = set()
    except OSError as error:
        raise DatasetError(f"cannot read {folder / VERSIONS}: {error.strerror}") from error
    if current and current not in names:
        yield VersionCheck(layout.kind, current, True, f"{folder / POINTER} names it, but it is not in {VERSIONS}/")
    for name in sorted(names, key=lambda name: (name != current, name)):
        yield VersionCheck(layout.kind, name, name == current, _problem(folder / VERSIONS / name, layout))


def _problem(version: Path, layout: Layout) -> str:
    try:
        VersionFiles(version, layout, use_checksums=False)
    except DatasetError as error:
        return str(error)
    return ""
