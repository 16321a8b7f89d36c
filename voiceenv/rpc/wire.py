"""Protobuf's wire format, for code that joins messages from ready parts, and errors as messages."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from voiceenv.errors import REASONS, RequestError, VoiceEnvError
from voiceenv.limits import MAX_COMMANDS, MAX_MESSAGE_BYTES, RULES_VERSION
from voiceenv.v1.error_pb2 import Error

M = TypeVar("M", bound=Message)

# The varints of one and two bytes. Hot paths index it directly where they know the bound.
VARINT = [bytes((n,)) for n in range(128)] + [bytes((low, high)) for high in range(1, 128) for low in range(128, 256)]

_STATUS_CODES = {
    "INVALID_ARGUMENT": 3,
    "RESOURCE_EXHAUSTED": 8,
    "FAILED_PRECONDITION": 9,
    "INTERNAL": 13,
    "UNAVAILABLE": 14,
    "UNAUTHENTICATED": 16,
}


def varint(number: int) -> bytes:
    if number < 16384:
        return VARINT[number]
    return bytes((number & 127 | 128, number >> 7 & 127 | 128)) + varint(number >> 14)


def tag(message_type: Any, name: str) -> bytes:
    """What precedes a field's value. Taken from the descriptor, so that field numbers stand in the protos alone."""
    field = message_type.DESCRIPTOR.fields_by_name[name]
    if field.type in (field.TYPE_MESSAGE, field.TYPE_STRING, field.TYPE_BYTES):
        return varint(field.number << 3 | 2)
    return varint(field.number << 3 | (field.type == field.TYPE_DOUBLE))


def nest(field_tag: bytes, payload: bytes) -> bytes:
    """A field that holds a message, a string or bytes."""
    return field_tag + varint(len(payload)) + payload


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


def parse(message_type: type[M], data: bytes) -> M:
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise RequestError(f"the message is not a valid {message_type.__name__}", "MALFORMED_MESSAGE") from None


def check_batch(count: int, field: str) -> None:
    if count > MAX_COMMANDS:
        raise RequestError(f"{count} {field} in one message; the limit is {MAX_COMMANDS}", "BATCH_TOO_LARGE", field)


def check_rules_version(version: int) -> None:
    if version not in (0, RULES_VERSION):
        message = f"rules version {version} was asked for, and this server has version {RULES_VERSION}"
        raise RequestError(message, "RULES_VERSION_MISMATCH", "rules_version")


def error_to_wire(error: VoiceEnvError) -> Error:
    code = _STATUS_CODES[REASONS.get(error.reason, REASONS["INTERNAL"])[1]]
    return Error(code=code, reason=error.reason, message=str(error), field=error.field, retryable=error.retryable)


def error_from_wire(error: Error) -> VoiceEnvError:
    """The exception for an error message, also for a reason that only a newer server knows."""
    kind = REASONS.get(error.reason, REASONS["UNAVAILABLE" if error.retryable else "INTERNAL"])[0]
    return kind(error.message, error.reason, error.field)
