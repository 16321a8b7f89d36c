"""The two kinds of table that a version holds: NumPy arrays, and lines of JSON."""

import io
import json
import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voiceenv.dataset.files import VersionFiles

_LONGEST_HEADER = 1024
_TWO_OFFSETS = struct.Struct("<QQ")


class Table:
    """A .npy file. Making one reads only its header."""

    def __init__(self, version: VersionFiles, name: str, shape: tuple[int, ...], dtype: str | None = None) -> None:
        self._version, self._file, self._shape = version, version[name], shape
        header = io.BytesIO(self._file.unchecked(0, _LONGEST_HEADER))
        try:
            np.lib.format.read_magic(header)
            found, by_column, self._dtype = np.lib.format.read_array_header_1_0(header)
        except Exception:  # NumPy parses the header as Python source, so that it can raise almost anything.
            raise version.damaged(f"{name} has no valid header") from None
        if found != shape or by_column or (self._dtype != dtype if dtype else self._dtype.kind != "S"):
            raise version.damaged(f"{name} holds {self._dtype} {found}, not {dtype or 'ids'} {shape}")
        self._start, self._row_bytes = header.tell(), math.prod(shape[1:]) * self._dtype.itemsize
        if self._file.size != (size := self._start + shape[0] * self._row_bytes):
            raise version.damaged(f"{name} has {self._file.size} bytes, not {size}")

    def rows(self, first: int, count: int = 1) -> bytes:
        return self._file.read(self._start + self._row_bytes * first, self._row_bytes * count)

    def gather(self, rows: Sequence[int], size: int) -> bytes:
        """The first `size` bytes of each of these rows."""
        read, start, stride = self._file.read, self._start, self._row_bytes
        return b"".join([read(start + stride * row, size) for row in rows])

    def array(self) -> NDArray[Any]:
        """The whole table, read-only."""
        return np.frombuffer(self._file.content()[self._start :], self._dtype).reshape(self._shape)


class JsonLines:
    """A file with one JSON object on each line, and the table that says where each line starts."""

    def __init__(self, version: VersionFiles, name: str, offsets_name: str, lines: int) -> None:
        self._file, self._offsets = version[name], Table(version, offsets_name, (lines + 1,), "<u8")
        offsets = version[offsets_name]
        if self._file.size != (size := int.from_bytes(offsets.unchecked(offsets.size - 8, 8), "little")):
            raise version.damaged(f"{name} has {self._file.size} bytes, and {offsets_name} says {size}")

    def line(self, number: int) -> dict[str, Any]:
        start, end = _TWO_OFFSETS.unpack(self._offsets.rows(number, 2))
        columns: dict[str, Any] = json.loads(self._file.read(start, end - start))
        return columns
