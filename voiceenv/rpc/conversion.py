"""Converts protobuf messages to plain Python values, several times faster than json_format.MessageToDict."""

from collections.abc import Mapping
from functools import cache
from typing import Any

_SCALARS = (float, str, int, bytes)


def plain(message: Any) -> dict[str, Any]:
    """Every field as dicts, lists and scalars. Zeros are kept, and an optional field that is absent is None."""
    fields: dict[str, Any] = {}
    for name, may_be_absent in _fields(message.DESCRIPTOR):
        if may_be_absent and not message.HasField(name):
            fields[name] = None
        else:
            value = getattr(message, name)
            fields[name] = value if isinstance(value, _SCALARS) else _plain_value(value)
    return fields


@cache
def _fields(descriptor: Any) -> tuple[tuple[str, bool], ...]:
    return tuple((field.name, field.has_presence) for field in descriptor.fields)


def _plain_value(value: Any) -> Any:
    if isinstance(value, _SCALARS):
        return value
    if hasattr(value, "DESCRIPTOR"):
        return plain(value)
    if isinstance(value, Mapping):
        return {key: _plain_value(value[key]) for key in sorted(value)}
    items = value[:]
    return items if not items or isinstance(items[0], _SCALARS) else [plain(item) for item in items]
