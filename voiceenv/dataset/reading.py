"""Opens dataset folders. Opening costs the same whatever the number of clips."""

import json
import mmap
import os
import re
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voiceenv.errors import DatasetError, quoted
from voiceenv.features import FEATURE_NAMES

FORMAT_VERSION = 1
POINTER = "CURRENT"
VERSIONS = "versions"
MANIFEST = "manifest.json"
CLIPS = "clips.jsonl"
FINGERPRINT = re.compile(r"[0-9a-f]{16}")
STARTER = Path(__file__).parent.parent / "starter"
_SMALL_BYTES = 2 << 20


class FileSlices:
    """Reads parts of a file, and maps it only if it is small, because scattered reads make all of a map resident."""

    def __init__(self, path: Path) -> None:
        self._fd = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._fd)
        small = 0 < os.fstat(self._fd).st_size <= _SMALL_BYTES
        self._map = mmap.mmap(self._fd, 0, access=mmap.ACCESS_READ) if small else None

    def read(self, offsets: Sequence[int], size: int) -> bytes:
        if mapped := self._map:
            return b"".join([mapped[offset : offset + size] for offset in offsets])
        return b"".join([os.pread(self._fd, size, offset) for offset in offsets])


class Condition:
    """One state of the audio: its features (clips, features), the labels it is graded on, and its statistics."""

    def __init__(self, folder: Path, entry: dict[str, Any], clips: int, width: int) -> None:
        table = open_table(folder / entry["features"], (clips, width), "<f4")
        self.features: NDArray[np.float32] = np.asarray(table)
        self.labels: NDArray[np.uint8] = np.asarray(open_table(folder / entry["labels"], (clips,), "u1"))
        self.statistics: dict[str, Any] = entry["statistics"]
        self._file, self._start, self._width = FileSlices(folder / entry["features"]), table.offset, width

    def rows(self, clips: Sequence[int]) -> NDArray[np.float32]:
        """The 48 features of these clips."""
        start, stride = self._start, 4 * self._width
        data = self._file.read([start + stride * clip for clip in clips], 4 * len(FEATURE_NAMES))
        return np.frombuffer(data, "<f4").reshape(len(clips), len(FEATURE_NAMES))


class Dataset:
    """One immutable version. Its tables stay readable even if the folder is pruned."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
            self._open(self.manifest)
        except (OSError, ValueError, KeyError, TypeError, EOFError, AttributeError) as error:
            raise DatasetError(f"the dataset version in {folder} is damaged ({error!r}); build it again") from error

    def _open(self, manifest: dict[str, Any]) -> None:
        folder = self.folder
        if manifest["format_version"] > FORMAT_VERSION:
            raise DatasetError(
                f"{folder} has dataset format {manifest['format_version']} and this voiceenv reads up to "
                f"{FORMAT_VERSION}; upgrade voiceenv"
            )
        names = tuple(manifest["feature_names"])
        if names[: len(FEATURE_NAMES)] != FEATURE_NAMES:
            raise ValueError("its first 48 features are not the standard ones")
        self.fingerprint: str = manifest["fingerprint"]
        self.size: int = manifest["clips"]
        ids = open_table(folder / "ids.npy", (self.size,))
        self.ids: NDArray[np.bytes_] = np.asarray(ids)
        self._ids = FileSlices(folder / "ids.npy"), ids.offset, ids.itemsize
        self.labels: NDArray[np.uint8] = np.asarray(open_table(folder / "labels.npy", (self.size,), "u1"))
        self.orders: dict[str, NDArray[np.uint32]] = {
            name: np.asarray(open_table(folder / split["order"], (split["pass"],), "<u4"))
            for name, split in manifest["splits"].items()
            if split["pass"]
        }
        self.conditions = {
            name: Condition(folder, entry, self.size, len(names)) for name, entry in manifest["conditions"].items()
        }
        self._offsets = np.asarray(open_table(folder / "clip_offsets.npy", (self.size + 1,), "<u8"))
        if (folder / CLIPS).stat().st_size != self._offsets[-1]:
            raise ValueError(f"{CLIPS} has the wrong length")
        self._clips = FileSlices(folder / CLIPS)

    def clip_id(self, index: int) -> bytes:
        file, start, width = self._ids
        return file.read([start + width * index], width).rstrip(b"\0")

    def clip(self, index: int) -> dict[str, str]:
        """One row of the table of clips: `id`, `label`, `split` and whatever else the source gave."""
        start, end = self._offsets[index : index + 2].tolist()
        try:
            return {name: str(value) for name, value in json.loads(self._clips.read([start], end - start)).items()}
        except (ValueError, AttributeError) as error:
            message = f"line {index + 1} of {self.folder / CLIPS} is damaged; build the dataset again"
            raise DatasetError(message) from error

    def clips(self) -> Iterator[dict[str, str]]:
        """Every row of the table of clips, in the order of the feature tables."""
        return map(self.clip, range(self.size))


def open_table(path: Path, shape: tuple[int, ...], dtype: str | None = None) -> "np.memmap[Any, Any]":
    table: np.memmap[Any, Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    if table.shape != shape or not table.flags.c_contiguous or (dtype and table.dtype != dtype):
        raise ValueError(f"{path.name} holds {table.dtype} {table.shape}, not {dtype or 'ids'} {shape}")
    return table


def current_fingerprint(root: Path) -> str:
    """The version that a dataset folder points at."""
    try:
        fingerprint = (root / POINTER).read_text("ascii", "replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        cause = f"it has no {POINTER} file" if root.is_dir() else "there is no such folder"
        raise DatasetError(
            f"{root} is not a dataset: {cause}; make one with: voiceenv build SOURCE --out DIR"
        ) from None
    except OSError as error:
        raise DatasetError(f"cannot read {root / POINTER}: {error.strerror}") from error
    if not FINGERPRINT.fullmatch(fingerprint):
        raise DatasetError(f"{root / POINTER} holds {quoted(fingerprint)}, not a fingerprint; build the dataset again")
    return fingerprint


def open_dataset(root: str | os.PathLike[str] | None = None, fingerprint: str = "") -> Dataset:
    """Open a version, by default the current one, of a dataset folder, by default the bundled one."""
    root = STARTER if root is None else Path(root)
    fingerprint = fingerprint or current_fingerprint(root)
    if not FINGERPRINT.fullmatch(fingerprint) or not (root / VERSIONS / fingerprint).is_dir():
        raise DatasetError(
            f"the dataset has no version {quoted(fingerprint)}: it was pruned, or belongs to another dataset",
            "DATASET_NOT_FOUND",
            "dataset_fingerprint",
        )
    return Dataset(root / VERSIONS / fingerprint)
