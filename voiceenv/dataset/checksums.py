"""A version's fingerprint, and the checksums that let a reader check one part of a file without reading the rest."""

import hashlib
import json
import zlib
from array import array
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

CHECKSUMS = "checksums.bin"
BLOCK_BYTES = 2048  # Checking a block takes about as long as the system call that reads it.
CHUNK_BYTES = 512 * BLOCK_BYTES  # For reading a whole file.


class FileSums(NamedTuple):
    """A file's size, and its running CRC-32: entry n covers its first n blocks, so one call checks any run of them."""

    size: int
    running: memoryview

    def match(self, first_block: int, blocks: bytes) -> bool:
        end = first_block + -(-len(blocks) // BLOCK_BYTES)
        return end < len(self.running) and zlib.crc32(blocks, self.running[first_block]) == self.running[end]


class Checksums(NamedTuple):
    """What is known to be right of one version. `manifest` is a CRC-32 of the keys that the fingerprint covers."""

    fingerprint: str
    manifest: int
    files: dict[str, FileSums]

    def encode(self) -> bytes:
        """A line of JSON, the running sums of each file as little-endian uint32, and a CRC-32 of all that."""
        sizes = {name: sums.size for name, sums in self.files.items()}
        header = {"fingerprint": self.fingerprint, "manifest": self.manifest, "block": BLOCK_BYTES, "sizes": sizes}
        line = json.dumps(header)
        padded = line + " " * (-(len(line) + 1) % 4) + "\n"  # The numbers start at a multiple of 4 bytes.
        body = padded.encode() + b"".join(np.asarray(sums.running, "<u4").tobytes() for sums in self.files.values())
        return body + zlib.crc32(body).to_bytes(4, "little")

    @classmethod
    def decode(cls, data: bytes) -> "Checksums | None":
        """None if they are damaged or in another form. They can be worked out again from the fingerprint."""
        if len(data) <= 4 or zlib.crc32(memoryview(data)[:-4]) != int.from_bytes(data[-4:], "little"):
            return None
        try:
            start = data.index(b"\n") + 1
            header, files = json.loads(data[:start]), {}
            for name, size in header["sizes"].items():
                running = np.frombuffer(data, "<u4", -(-size // BLOCK_BYTES) + 1, start)
                files[name], start = FileSums(size, running.data), start + running.nbytes
            return cls(header["fingerprint"], header["manifest"], files) if header["block"] == BLOCK_BYTES else None
        except (ValueError, KeyError, TypeError):
            return None


def manifest_sum(manifest: Mapping[str, Any]) -> int:
    return zlib.crc32(_canonical(manifest))


def sum_version(manifest: Mapping[str, Any], files: Mapping[str, tuple[int, Iterable[bytes]]]) -> Checksums:
    """Read a whole version. `files` has each file's size, and its content in chunks of CHUNK_BYTES."""
    canonical = _canonical(manifest)
    digest, sums = hashlib.sha256(canonical), {}
    for name, (size, chunks) in sorted(files.items()):
        digest.update(f"{name}:{size}:".encode())
        running = array("I", [0])
        for chunk in chunks:
            digest.update(chunk)
            view = memoryview(chunk)
            for start in range(0, len(chunk), BLOCK_BYTES):
                running.append(zlib.crc32(view[start : start + BLOCK_BYTES], running[-1]))
        sums[name] = FileSums(size, memoryview(running))
    return Checksums(digest.hexdigest()[:16], zlib.crc32(canonical), sums)


def _canonical(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, sort_keys=True).encode()
