"""Holds the recordings of open calls in memory, within the service's limits. Nothing is written to disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from voiceenv.detect_limits import (
    CONNECTION_SHARE,
    MAX_AUDIO_BYTES,
    MAX_HELD_AUDIO_BYTES,
    MAX_OPEN_CALLS,
    audio_too_large,
)
from voiceenv.errors import UnavailableError


class Uploads:
    """All the recordings that are being received, queued or judged."""

    def __init__(self) -> None:
        self._open: set[Upload] = set()

    def has_room(self, peer: str, calls: int, size: int) -> bool:
        """Whether this many more calls and bytes fit within the service's limits and the connection's share of them."""
        own = [upload for upload in self._open if upload.peer == peer]
        return all(
            len(uploads) + calls <= share * MAX_OPEN_CALLS
            and sum(upload.size for upload in uploads) + size <= share * MAX_HELD_AUDIO_BYTES
            for uploads, share in ((self._open, 1.0), (own, CONNECTION_SHARE))
        )

    @contextmanager
    def begin(self, peer: str) -> Iterator["Upload"]:
        if not self.has_room(peer, 1, 0):
            raise UnavailableError(
                "the detector has as many recordings as it can take; try again shortly", "OVERLOADED"
            )
        upload = Upload(self, peer)
        self._open.add(upload)
        try:
            yield upload
        finally:
            self._open.remove(upload)
            upload.discard()


class Upload:
    """The bytes of one recording."""

    def __init__(self, uploads: Uploads, peer: str) -> None:
        self._uploads, self.peer = uploads, peer
        self._buffer = io.BytesIO()
        self.size = 0

    def add(self, chunk: bytes) -> None:
        if self.size + len(chunk) > MAX_AUDIO_BYTES:
            raise audio_too_large()
        if not self._uploads.has_room(self.peer, 0, len(chunk)):
            raise UnavailableError("the detector holds as much audio as it can; try again shortly", "OVERLOADED")
        self.size += self._buffer.write(chunk)

    def content(self) -> bytes:
        return self._buffer.getvalue()

    def discard(self) -> None:
        """Frees the audio at once, since an error's traceback may keep this object alive."""
        self._buffer.close()
