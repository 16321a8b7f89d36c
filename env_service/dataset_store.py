"""Follows the current versions of a dataset folder, and opens each version when it is first needed."""

import logging
import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Generic, TypeVar

from voiceenv.dataset.case_sets.reading import case_set_folder, open_case_set
from voiceenv.dataset.reading import FINGERPRINT, POINTER, STARTER, VERSIONS, Dataset, current_fingerprint, open_dataset
from voiceenv.errors import DatasetError, UnavailableError, VoiceEnvError

T = TypeVar("T")

_OPEN_VERSIONS = 8
log = logging.getLogger("voiceenv")


class VersionStore(Generic[T]):
    """A folder of immutable versions, with a pointer to the current one."""

    def __init__(self, folder: Path, open_version: Callable[[str], T], when_empty: Callable[[], VoiceEnvError]) -> None:
        self._folder, self._pointer = folder, str(folder / POINTER)
        self._when_empty = when_empty
        self._pointer_stamp: tuple[int, int] | None = None
        self._current = self._last_error = ""
        self.open = lru_cache(_OPEN_VERSIONS)(open_version)

    def has(self, fingerprint: str) -> bool:
        return bool(FINGERPRINT.fullmatch(fingerprint)) and (self._folder / VERSIONS / fingerprint).is_dir()

    def current(self) -> str:
        """The fingerprint for new episodes. If the pointer breaks, the last good version goes on serving."""
        try:
            status = os.stat(self._pointer)
            if self._pointer_stamp != (status.st_ino, status.st_mtime_ns):
                self._follow_pointer()
                self._pointer_stamp, self._last_error = (status.st_ino, status.st_mtime_ns), ""
        except OSError:
            self._pointer_stamp = None
        except DatasetError as error:  # The next call tries again, because the version may still be being copied in.
            if self._last_error != str(error):
                self._last_error = str(error)
                log.warning("the new dataset version cannot be opened: %s", error)
        if not self._current:
            raise self._when_empty()
        return self._current

    def _follow_pointer(self) -> None:
        fingerprint = current_fingerprint(self._folder)
        self.open(fingerprint)
        self._current = fingerprint


class DatasetStore(VersionStore[Dataset]):
    """The classic tables of a dataset folder. The case sets that lie beside them are in `case_sets`."""

    def __init__(self, root: str | os.PathLike[str] | None, *, may_be_empty: bool = False) -> None:
        """With `may_be_empty`, a folder that no build has filled yet is not an error until an episode needs it."""
        root = STARTER if root is None else Path(root).absolute()
        super().__init__(root, partial(open_dataset, root), _not_built_yet)
        self.case_sets = VersionStore(case_set_folder(root), partial(open_case_set, root), self._no_case_set)
        if not (may_be_empty and root.is_dir() and not os.path.exists(self._pointer)):
            self._follow_pointer()

    def _no_case_set(self) -> VoiceEnvError:
        self.current()  # A folder that is still empty raises an error that may be retried.
        advice = "the dataset has no case set; add one with: voiceenv build SOURCE --out DIR --cases"
        return DatasetError(self.case_sets._last_error or advice)


def _not_built_yet() -> VoiceEnvError:
    return UnavailableError("the dataset folder has no version yet; run voiceenv build", "DATASET_NOT_READY")
