"""The versions of one dataset folder, opened when first needed."""

import logging
import os
from functools import cache, lru_cache
from pathlib import Path

from env_service.classic.evidence import Instruments
from voiceenv.dataset.reading import POINTER, STARTER, Dataset, current_fingerprint, open_dataset
from voiceenv.errors import DatasetError, RequestError, UnavailableError, quoted, unknown

_OPEN_VERSIONS = 8
log = logging.getLogger("voiceenv")


class Version:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.instruments = cache(self._instruments)

    def _instruments(self, condition: str) -> Instruments:
        try:
            return Instruments(self.dataset.conditions[condition])
        except (KeyError, TypeError, ValueError) as error:
            raise DatasetError(f"the dataset's {condition} condition is missing or damaged; build it again") from error

    def order(self, split: str) -> memoryview:
        """The clip of each seed of a pass."""
        if split in self.dataset.orders:
            return self.dataset.orders[split].data
        if split in self.dataset.manifest["splits"]:
            raise RequestError(
                f"split {quoted(split)} has clips of one class only, so guessing would win", field="split"
            )
        raise RequestError(unknown("split", split, self.dataset.orders), field="split")


class DatasetStore:
    def __init__(self, root: str | os.PathLike[str] | None, *, may_be_empty: bool = False) -> None:
        """With `may_be_empty`, a folder that no build has filled yet is no error until an episode needs it."""
        self._root = STARTER if root is None else Path(root).absolute()
        self._pointer = str(self._root / POINTER)
        self._seen: tuple[int, int] | None = None
        self._current = self._complaint = ""
        self.version = lru_cache(_OPEN_VERSIONS)(self._open)
        if not (may_be_empty and self._root.is_dir() and not os.path.exists(self._pointer)):
            self._follow_pointer()

    def _open(self, fingerprint: str) -> Version:
        return Version(open_dataset(self._root, fingerprint))

    def _follow_pointer(self) -> None:
        self._current = self.version(current_fingerprint(self._root)).dataset.fingerprint

    def current(self) -> str:
        """The fingerprint for new episodes. If the pointer breaks, the last good version goes on serving."""
        try:
            status = os.stat(self._pointer)
            if self._seen != (status.st_ino, status.st_mtime_ns):
                self._follow_pointer()
                self._seen, self._complaint = (status.st_ino, status.st_mtime_ns), ""
        except OSError:
            self._seen = None
        except DatasetError as error:  # Tried again next time: the version may still be being copied in.
            if self._complaint != str(error):
                self._complaint = str(error)
                log.warning("the new dataset version cannot be opened: %s", error)
        if not self._current:
            raise UnavailableError("the dataset folder has no version yet; run voiceenv build", "DATASET_NOT_READY")
        return self._current
