"""A manifest with one JSON object for each file, such as the `metadata.jsonl` of a Hugging Face audio folder."""

import json
import re
from collections.abc import Iterator
from typing import Any

from feature_pipeline.sources.paths import shown
from feature_pipeline.sources.vocabulary import tidy
from voiceenv.errors import DatasetError, quoted

# An array of objects, or objects that span lines, are read too, so brackets and commas between objects are skipped.
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff]|(?:#|//|```)[^\r\n]*(?![^\r\n]))*")
_LINE_END = re.compile(r"\r\n?|\n")


def is_json_lines(text: str) -> bool:
    return text.startswith("{", _skip(text, 0))


def json_rows(name: str, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each object's line number and its plain values as text. Lists and nested objects are left out."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=str, parse_int=str, parse_constant=str)
    number, start, end = 1, 0, 0
    while (following := _skip(text, end)) < len(text):
        number, start = number + len(_LINE_END.findall(text, start, following)), following
        try:
            row, end = decoder.raw_decode(text, start)
            if not isinstance(row, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            cause = f"it is not valid JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
            raise DatasetError(f"{name}, row {number}: {cause}") from None
        if isinstance(row.get("audio"), dict):  # This is how the `datasets` library exports an audio column.
            row["audio"] = row["audio"].get("path")
        yield number, {_text(key): _text(value) for key, value in row.items() if not isinstance(value, list | dict)}


def _skip(text: str, position: int) -> int:
    between = _BETWEEN_OBJECTS.match(text, position)
    return between.end() if between else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in pairs:
        if row.setdefault(key, value) != value:
            raise ValueError(f"it has more than one key named {quoted(key)}")
    return row


def _text(value: str | bool | None) -> str:
    return tidy(shown(value)) if isinstance(value, str) else "" if value is None else json.dumps(value)
