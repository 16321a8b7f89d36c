"""Holds the recordings of open calls in memory, within the service's limits. Nothing is written to disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from voiceenv.detect_limits import MAX_AUDIO_BYTES, MAX_HELD_AUDIO_BYTES, MAX_OPEN_CALLS, audio_too_large
from voiceenv.errors import UnavailableError


class Uploads:
    """All the recordings that are being received, queued or judged."""

    def __init__(self) -> None:
        self._open: set[Upload] = set()

    @property
    def held_bytes(self) -> int:
        return sum(upload.size for upload in self._open)

    @contextmanager
    def begin(self) -> Iterator["Upload"]:
        if len(self._open) >= MAX_OPEN_CALLS:
            raise UnavailableError(
                f"the detector has {MAX_OPEN_CALLS} recordings to judge; try again shortly", "OVERLOADED"
            )
        upload = Upload(self)
        self._open.add(upload)
        try:
            yield upload
        finally:
            self._open.remove(upload)
            upload.discard()


class Upload:
    """The bytes of one recording."""

    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._buffer = io.BytesIO()
        self.size = 0

    def add(self, chunk: bytes) -> None:
        if self.size + len(chunk) > MAX_AUDIO_BYTES:
            raise audio_too_large()
        if self._uploads.held_bytes + len(chunk) > MAX_HELD_AUDIO_BYTES:
            raise UnavailableError("the detector holds as much audio as it can; try again shortly", "OVERLOADED")
        self.size += self._buffer.write(chunk)

    def content(self) -> bytes:
        return self._buffer.getvalue()

    def discard(self) -> None:
        """Frees the audio at once, since an error's traceback may keep this object alive."""
        self._buffer.close()
