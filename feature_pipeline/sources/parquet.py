"""Parquet shards with embedded audio, as the `datasets` library writes them. They are read a few rows at a time."""

import io
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from feature_pipeline.recording import Recording
from feature_pipeline.shuffling import shuffle_key
from feature_pipeline.sources.paths import shown
from feature_pipeline.sources.rows import read_columns, read_label
from feature_pipeline.sources.source import Source
from feature_pipeline.sources.vocabulary import COLUMNS, SPLITS, find_columns, squash, tidy
from voiceenv.errors import DatasetError, quoted
from voiceenv.features import FAKE, REAL

_BATCH_ROWS, _BUFFER_BYTES = 8, 4 << 20


@dataclass(frozen=True)
class Shard:
    """One parquet file, which may be local or on the hub."""

    name: str
    open: Callable[[], io.IOBase]
    split: str
    folder: Path | None = None  # Where to look for audio that is not embedded. A remote shard has none.


@dataclass(frozen=True)
class _Layout:
    audio: str
    label: str
    class_names: Sequence[str]
    others: dict[str, tuple[str, Sequence[str]]]  # column -> the name to keep it under, and its own class names


def split_in(name: str) -> str:
    """Return the split in a shard's path, such as data/test-00000-of-00002.parquet or default/test/0000.parquet."""
    if sharded := re.fullmatch(r"(\w+)-\d{5}-of-\d{5}.*", posixpath.basename(name)):
        return sharded[1]
    return next((SPLITS[word] for word in reversed(re.findall("[a-z]+", name.lower())) if word in SPLITS), "train")


def local_shards(paths: Sequence[Path], root: Path, audio_root: Path | None) -> list[Shard]:
    names = [shown(path.relative_to(root).as_posix()) for path in paths]
    return [
        Shard(name, partial(io.FileIO, path), split_in(name), audio_root or path.parent)
        for name, path in zip(names, paths, strict=True)
    ]


def read_shards(
    about: dict[str, str], shards: Sequence[Shard], limit: int | None, class_names: Sequence[str] = ()
) -> Source:
    """Read the labels first, so that a bad one stops the build early and only the wanted audio is fetched."""
    plan: list[tuple[Shard, _Layout, dict[int, dict[int, int]]]] = []  # row group -> row in it -> label
    taken: Counter[tuple[str, int]] = Counter()
    notes, unlabelled = set(), 0

    def wanted(split: str, label: int) -> bool:
        return limit is None or taken[split, label] < limit

    for shard in sorted(shards, key=lambda shard: shard.name):
        if not (wanted(shard.split, REAL) or wanted(shard.split, FAKE)):
            continue
        with _opened(shard) as file:
            layout = _layout(file.schema_arrow, class_names)
            picks: dict[int, dict[int, int]] = {}
            # Shards are often sorted by speaker or generator, so a sample should not be their first rows.
            for group in sorted(range(file.num_row_groups), key=shuffle_key):
                if not (wanted(shard.split, REAL) or wanted(shard.split, FAKE)):
                    break
                for row, value in enumerate(file.read_row_group(group, [layout.label]).column(0).to_pylist()):
                    if value is None or (layout.class_names and value == -1):
                        unlabelled += 1
                        continue
                    label = read_label(_cell(value, layout.class_names))
                    if not layout.class_names and _cell(value, ())[:1].isdigit():
                        notes.add("The labels are bare numbers with no class names: 0 was read as real and 1 as fake")
                    if wanted(shard.split, label):
                        taken[shard.split, label] += 1
                        picks.setdefault(group, {})[row] = label
        if picks:
            plan.append((shard, layout, picks))
    if unlabelled:
        notes.add(f"{unlabelled} rows have no label and were not read")
    return Source(about, (r for step in plan for r in _recordings(*step)), taken.total(), sorted(notes))


@contextmanager
def _opened(shard: Shard) -> Iterator[Any]:
    try:
        with shard.open() as stream:
            yield pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    except DatasetError as error:
        raise DatasetError(f"{shard.name}: {error}") from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DatasetError(f"{shard.name} cannot be read as parquet: {quoted(str(error), 200)}") from error


def _layout(schema: Any, class_names: Sequence[str]) -> _Layout:
    def is_bytes(kind: Any) -> bool:
        return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    def is_audio(kind: Any) -> bool:
        return is_bytes(kind) or (pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0)

    audio = sorted((field.name for field in schema if is_audio(field.type)), key=lambda name: name != "audio")
    roles = {schema.names[position]: role for role, position in find_columns(schema.names).items()}
    label = next((name for name, role in roles.items() if role == "label"), None)
    if label is None or not audio or (len(audio) > 1 and audio[0] != "audio"):
        columns = quoted(", ".join(schema.names), 200)
        raise DatasetError(f"it needs a column `label` and a column `audio` with the files' bytes, and has {columns}")
    others = {
        field.name: (roles.get(field.name, field.name), _class_names(schema, field.name))
        for field in schema
        if not (pa.types.is_nested(field.type) or is_bytes(field.type))
        and field.name != label
        and squash(field.name) not in COLUMNS["file"]  # These hold paths on the maker's machine.
        and roles.get(field.name) not in ("channel", "start", "end")  # These say where the audio was cut from.
    }
    return _Layout(audio[0], label, _class_names(schema, label) or class_names, others)


def _class_names(schema: Any, column: str) -> Sequence[str]:
    try:
        return [str(name) for name in json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]["names"]]
    except (TypeError, KeyError, ValueError):
        return ()


def _cell(value: object, class_names: Sequence[str]) -> str:
    if class_names and type(value) is int and value != -1:
        if not 0 <= value < len(class_names):
            raise DatasetError(f"class number {value} has no name; there are {len(class_names)} names")
        return class_names[value]
    return "" if value is None else tidy(str(value))


def _recordings(shard: Shard, layout: _Layout, picks: dict[int, dict[int, int]]) -> Iterator[Recording]:
    with _opened(shard) as file:
        for group, labels in sorted(picks.items()):
            first = sum(file.metadata.row_group(earlier).num_rows for earlier in range(group))
            batches = file.iter_batches(_BATCH_ROWS, [group], [layout.audio, *layout.others], use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in zip(range(max(labels) + 1), rows, strict=False):
                if number in labels:
                    yield _recording(shard, layout, row, first + number + 1, labels[number])


def _recording(shard: Shard, layout: _Layout, row: dict[str, Any], number: int, label: int) -> Recording:
    cell = row[layout.audio]
    audio, path = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
    if audio is None and path and shard.folder:
        audio = os.path.join(shard.folder, path)
    name = posixpath.basename(path.replace("\\", "/")) if path else f"{shard.name} row {number}"
    cells = {kept: _cell(row[column], names) for column, (kept, names) in layout.others.items()}
    try:
        columns, _ = read_columns(cells | {"split": cells.get("split") or shard.split})
    except DatasetError as error:
        raise DatasetError(f"row {number}: {error}") from None
    return Recording(name, audio or b"", label, columns)
