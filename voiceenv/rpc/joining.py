"""Joins messages that are already encoded into larger ones. No other module knows protobuf's wire format.

A batch is the concatenation of its encoded entries. That lets a client send one command again, and a server cut a batch
by its size in bytes, without encoding anything twice.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from voiceenv.limits import MAX_COMMANDS, MAX_MESSAGE_BYTES

_LENGTH_DELIMITED = 2  # The wire type of messages, strings and bytes.


def field_encoder(message_type: Any, name: str) -> Callable[[bytes], bytes]:
    """Returns a function from an encoded value to an encoded `message_type` that has that value in the field `name`.

    The field must hold a message, a string or bytes. It may be repeated.
    """
    tag = _varint(message_type.DESCRIPTOR.fields_by_name[name].number << 3 | _LENGTH_DELIMITED)

    @lru_cache(maxsize=4096)
    def prefix(size: int) -> bytes:
        return tag + _varint(size)

    return lambda value: prefix(len(value)) + value


def _varint(number: int) -> bytes:
    """Seven bits in each byte, lowest first. The top bit says that another byte follows."""
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def batches(items: Sequence[bytes], max_count: int = MAX_COMMANDS) -> Iterator[slice]:
    """Cut the encoded entries of a repeated field into messages, by count and by bytes."""
    if len(items) <= max_count and sum(map(len, items)) <= MAX_MESSAGE_BYTES:
        if items:
            yield slice(0, len(items))
        return
    start = size = 0
    for end, item in enumerate(items):
        if end > start and (end - start == max_count or size + len(item) > MAX_MESSAGE_BYTES):
            yield slice(start, end)
            start, size = end, 0
        size += len(item)
    yield slice(start, len(items))
