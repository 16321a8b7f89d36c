"""Looks for damage in the files that the env service plays on, so that its health does not wait for a command."""

import threading

from env_service.dataset_store import DatasetStore
from voiceenv.dataset.files import VersionFiles
from voiceenv.errors import DatasetError


class DamageWatch:
    """Scans the current versions in a background thread. A scan reads only the files that changed since the last."""

    def __init__(self, datasets: DatasetStore) -> None:
        self._datasets = datasets
        self._scanning: threading.Thread | None = None
        self._found: tuple[VersionFiles, str] | None = None

    def check(self) -> None:
        """Raise if there is no usable version, or if the latest scan found damage in one. Starts the next scan."""
        versions = self._datasets.current_files()
        if not (self._scanning and self._scanning.is_alive()):
            self._scanning = threading.Thread(target=self._scan, args=[versions], daemon=True)
            self._scanning.start()
        if (found := self._found) and found[0] in versions:
            raise DatasetError(found[1])

    def _scan(self, versions: list[VersionFiles]) -> None:
        for files in versions:
            try:
                files.scan()
            except DatasetError as error:
                self._found = files, str(error)
                return
        self._found = None
