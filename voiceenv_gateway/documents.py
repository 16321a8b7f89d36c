"""JSON in and out."""

import json
from collections.abc import Collection
from typing import Any

from voiceenv.errors import RequestError, VoiceEnvError, quoted, unknown

JsonObject = dict[str, Any]

# The output is ASCII, so that half a surrogate pair in an echoed value cannot break the reply.
write_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def read_json(data: bytes | str) -> Any:
    """Parse JSON. Bytes may be UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.lower()} at line {error.lineno}, column {error.colno} of {quoted(error.doc)}"
    except UnicodeError:
        cause = "it is not UTF-8"
    except (ValueError, RecursionError):
        cause = "a number is too long, or it is nested too deeply"
    raise RequestError(f"the message is not valid JSON: {cause}", "MALFORMED_MESSAGE")


def as_object(value: object, what: str) -> JsonObject:
    """Check that a value is a JSON object. Null stands for an empty one."""
    if value is not None and not isinstance(value, dict):
        raise RequestError(f"{what} is {quoted(value)}; it must be a JSON object", "MALFORMED_MESSAGE")
    return value or {}


def check_fields(document: JsonObject, allowed: Collection[str], what: str) -> None:
    for name in document:
        if name not in allowed:
            field = name[:60] if name.isidentifier() else ""
            raise RequestError(unknown(f"field of {what}", name, allowed), field=field)


def flag(document: JsonObject, name: str) -> bool:
    """Read a boolean, which is text if it comes from a URL."""
    value = document.get(name)
    if value is True or value == "true":
        return True
    if value is None or value is False or value == "false":
        return False
    raise RequestError(f"{name} is {quoted(value)}; it must be true or false", field=name)


def error_document(error: VoiceEnvError) -> JsonObject:
    return {"reason": error.reason, "message": str(error), "field": error.field, "retryable": error.retryable}
