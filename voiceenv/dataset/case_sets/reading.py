"""Opens case sets. Opening costs the same whatever the number of segments."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voiceenv.cases.tasks import CaseTask, Tool
from voiceenv.dataset.reading import (
    FINGERPRINT,
    MANIFEST,
    POINTER,
    STARTER,
    VERSIONS,
    FileSlices,
    current_fingerprint,
    open_table,
)
from voiceenv.errors import DatasetError, quoted

FORMAT_VERSION = 1
CASES = "cases"
SEGMENTS = "segments.jsonl"
FITS = "fits.json"
STEPS_PER_UNIT = 10  # Readings are stored as whole tenths.
UNAVAILABLE = -128

_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, AttributeError)


class Voice(NamedTuple):
    """One human speaker, or one synthetic voice, in one split."""

    first_member: int  # Its segments' rows are `size` entries of `CaseSet.members`, from this one on.
    size: int
    first_clone: int  # Synthetic voices of the same speaker are `clones` entries of `CaseSet.clones`.
    clones: int


@dataclass(frozen=True)
class VoiceRange:
    """The voices of one class in one split. They have consecutive numbers, and the largest comes first."""

    segments: int
    first: int
    at_least: tuple[int, ...]  # Entry n - 1 counts the voices that have n segments or more.

    @property
    def voices(self) -> int:
        return self.at_least[0]


@dataclass(frozen=True)
class Split:
    """What one split holds."""

    real: VoiceRange
    fake: VoiceRange
    generators: tuple[str, ...]


class CaseSet:
    """One immutable version of a case set. Its readings and segments stay readable even if the folder is pruned."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
            self._read_manifest(self.manifest)
            self._map_tables(self.manifest["index"])
        except _DAMAGE as error:
            raise self._damaged(error) from error

    def _read_manifest(self, manifest: dict[str, Any]) -> None:
        if manifest["format_version"] > FORMAT_VERSION:
            raise DatasetError(
                f"{self.folder} has case set format {manifest['format_version']} and this voiceenv reads up to "
                f"{FORMAT_VERSION}; upgrade voiceenv"
            )
        self.fingerprint: str = manifest["fingerprint"]
        self.size: int = manifest["segments"]
        self.salt = bytes.fromhex(manifest["salt"])
        self.channels: tuple[str, ...] = tuple(manifest["channels"])
        self.tools = {entry["name"]: Tool(**entry) for entry in manifest["tools"]}
        self.tasks = {entry["name"]: CaseTask(**entry) for entry in manifest["tasks"]}
        self.splits = {
            name: Split(_voice_range(entry["real"]), _voice_range(entry["fake"]), tuple(entry["generators"]))
            for name, entry in manifest["splits"].items()
        }
        self._channel_numbers = {name: number for number, name in enumerate(self.channels)}
        self._tool_numbers = {name: number for number, name in enumerate(self.tools)}

    def _map_tables(self, index: dict[str, int]) -> None:
        def mapped(name: str, dtype: str, *shape: int) -> memoryview:
            # A memoryview gives Python integers several times faster than an array does.
            return np.asarray(open_table(self.folder / f"{name}.npy", shape, dtype)).data

        self._readings = mapped("readings", "i1", self.size, len(self.channels), len(self.tools))
        self._voices = mapped("voices", "<u4", index["voices"], len(Voice._fields))
        self.members = mapped("members", "<u4", index["members"])
        self.clones = mapped("clones", "<u4", index["clones"])
        self.originals = mapped("originals", "<u4", self.size)  # A segment and its copies have the same number.
        self._offsets = mapped("segment_offsets", "<u8", self.size + 1)
        if (self.folder / SEGMENTS).stat().st_size != self._offsets[self.size]:
            raise ValueError(f"{SEGMENTS} has the wrong length")
        self._segments = FileSlices(self.folder / SEGMENTS)

    def _damaged(self, error: Exception) -> DatasetError:
        return DatasetError(f"the case set version in {self.folder} is damaged ({error!r}); build it again")

    def reading(self, row: int, channel: str, tool: str) -> float | None:
        """What a tool reads on one segment in one channel, or None if it is unavailable."""
        steps = self._readings[row, self._channel_numbers[channel], self._tool_numbers[tool]]
        return None if steps == UNAVAILABLE else steps / STEPS_PER_UNIT

    def readings(self) -> NDArray[np.float64]:
        """Every reading, as (segments, channels, tools), with NaN where one is unavailable."""
        steps = np.asarray(self._readings)
        return np.where(steps == UNAVAILABLE, np.nan, steps / STEPS_PER_UNIT)

    def voice(self, number: int) -> Voice:
        table = self._voices
        return Voice(table[number, 0], table[number, 1], table[number, 2], table[number, 3])

    def segment(self, row: int) -> dict[str, Any]:
        """One row of the table of segments: `id`, `label`, `split`, `speaker` and the other columns."""
        start, end = self._offsets[row], self._offsets[row + 1]
        try:
            columns: dict[str, Any] = json.loads(self._segments.read([start], end - start))
        except _DAMAGE as error:
            raise self._damaged(error) from error
        return columns

    def segments(self) -> Iterator[dict[str, Any]]:
        """Every row of the table of segments, in the order of the readings."""
        return map(self.segment, range(self.size))

    @cached_property
    def fits(self) -> dict[str, Any]:
        """What the build fitted, by name: arrays and JSON values. They are read when first used."""
        try:
            stored = json.loads((self.folder / FITS).read_bytes())
            arrays = {
                name: np.load(self.folder / fit_file(number), allow_pickle=False)
                for number, name in enumerate(stored["arrays"])
            }
            return {**stored["values"], **arrays}
        except _DAMAGE as error:
            raise self._damaged(error) from error


def _voice_range(entry: dict[str, Any]) -> VoiceRange:
    return VoiceRange(entry["segments"], entry["first"], tuple(entry["at_least"]))


def fit_file(number: int) -> str:
    """Fitted arrays are stored by number, so that a fit's name never becomes a path."""
    return f"fit.{number}.npy"


def case_set_folder(root: str | os.PathLike[str] | None = None) -> Path:
    """Where a dataset folder, by default the bundled one, keeps its case sets."""
    return (STARTER if root is None else Path(root)) / CASES


def has_case_set(root: str | os.PathLike[str] | None = None) -> bool:
    return os.path.exists(case_set_folder(root) / POINTER)


def current_case_fingerprint(root: str | os.PathLike[str] | None = None) -> str:
    """The case set version that a dataset folder points at."""
    folder = case_set_folder(root)
    if not has_case_set(root):
        problem = "has no case set" if os.path.isdir(folder.parent) else "is not a folder"
        raise DatasetError(f"{folder.parent} {problem}; make one with: voiceenv build SOURCE --out DIR --cases")
    return current_fingerprint(folder)


def open_case_set(root: str | os.PathLike[str] | None = None, fingerprint: str = "") -> CaseSet:
    """Open a case set version, by default the current one, of a dataset folder, by default the bundled one."""
    fingerprint = fingerprint or current_case_fingerprint(root)
    versions = case_set_folder(root) / VERSIONS
    if not FINGERPRINT.fullmatch(fingerprint) or not (versions / fingerprint).is_dir():
        raise DatasetError(
            f"the case set has no version {quoted(fingerprint)}: it was pruned, or belongs to another dataset",
            "DATASET_NOT_FOUND",
            "dataset_fingerprint",
        )
    return CaseSet(versions / fingerprint)
