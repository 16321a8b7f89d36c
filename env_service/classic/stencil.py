"""Encodes the evidence of a whole batch at once.

A double always takes eight bytes on the wire, and "real" and "fake" both take four, so the evidence of every clip
has the same layout. Protobuf encodes it once with markers for values, and NumPy then copies columns over the markers.
"""

import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MARKER = re.compile(rb"\xa5\x5a\xc3\x3c\x96(.)\xf0\x3f|\x01\x7f\x02(.)", re.DOTALL)


def number(column: int) -> float:
    """Stands for a column of `numbers` in a part of a stencil."""
    value: float = struct.unpack("<d", b"\xa5\x5a\xc3\x3c\x96%c\xf0\x3f" % column)[0]
    return value


def word(column: int) -> str:
    """Stands for a column of `words` in a part of a stencil."""
    return "\x01\x7f\x02" + chr(column)


class Stencil:
    def __init__(self, parts: Sequence[bytes]) -> None:
        self._blank = b"".join(parts)
        self._parts = np.dtype([("", f"V{len(part)}") for part in parts])
        markers = list(_MARKER.finditer(self._blank))
        # For numbers and for words: where each marker is in a record, and the column that it stands for.
        self._numbers, self._words = (
            tuple(np.array([(marker.start(), ord(marker[kind])) for marker in markers if marker[kind]]).T.copy())
            for kind in (1, 2)
        )

    def fill(self, numbers: NDArray[np.float64], words: NDArray[np.uint32]) -> list[tuple[bytes, ...]]:
        """The parts for each row of `numbers` (n, k) and `words` (n, m), four letters in each integer."""
        records = bytearray(self._blank) * len(numbers)
        _scatter(records, numbers, "<f8", *self._numbers)
        _scatter(records, words, "<u4", *self._words)
        filled: list[tuple[bytes, ...]] = np.frombuffer(records, self._parts).tolist()
        return filled


def _scatter(records: bytearray, values: NDArray[Any], kind: str, places: NDArray[Any], columns: NDArray[Any]) -> None:
    length = len(records) // len(values)
    # Overlapping windows, one at every byte of each record.
    windows: NDArray[Any] = np.ndarray((len(values), length - values.itemsize + 1), kind, records, 0, (length, 1))
    windows[:, places] = values.take(columns, axis=1)
