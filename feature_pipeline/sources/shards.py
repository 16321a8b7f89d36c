"""One parquet file, local or on the hub, read a row group at a time."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from feature_pipeline.sources.hub_files import parse_file_address
from feature_pipeline.sources.parquet_layout import find_layout
from voiceenv.errors import DatasetError, quoted

_BATCH_ROWS, _BUFFER_BYTES = 8, 4 << 20
_SMALL_CHUNK_BYTES = 4096  # A column chunk this small holds next to no audio, so it is cheap to look into.


@dataclass(frozen=True)
class Shard:
    name: str
    open: Callable[[], io.IOBase]
    split: str
    folder: Path | None = None  # Where to look for audio that is not embedded. A remote shard has none.
    address_of: Callable[[str], str] | None = None  # A remote shard's way to find a file of its own data set.

    def locate(self, path: str) -> str:
        """Return the local file or the hub address that a row's path stands for, or nothing if there is none."""
        on_hub = parse_file_address(path)
        if self.folder and path:
            local = os.path.join(self.folder, on_hub.path if on_hub else path)
            if os.path.isfile(local) and not (on_hub and on_hub.member):
                return os.path.abspath(local)
        return path if on_hub else self.address_of(path) if self.address_of else ""


class ShardReader:
    """Reads a shard's footer once, and opens the shard again for each pass over its rows."""

    def __init__(self, shard: Shard, class_names: Sequence[str]) -> None:
        self.shard, self._footer = shard, None
        with self._opened() as file:
            self._footer, self.layout = file.metadata, find_layout(file.schema_arrow, class_names)
            self.first_rows = [0]  # Of each row group, and then the number of rows.
            for group in range(file.num_row_groups):
                self.first_rows.append(self.first_rows[-1] + file.metadata.row_group(group).num_rows)

    @property
    def groups(self) -> range:
        return range(len(self.first_rows) - 1)

    def without_audio(self, groups: Iterable[int]) -> list[tuple[int, Any, list[bool]]]:
        """Return each row group's number, a table of all but its audio's bytes, and which of its rows have bytes."""
        wanted = {self.layout.label, self.layout.path_leaf, *self.layout.others}
        with self._opened() as file:
            # In the file's own order, one request for a remote column brings the next ones along.
            columns = [column.path for column in file.schema if column.path in wanted]
            return [
                (group, file.read_row_group(group, columns, use_threads=False), self._have_bytes(file, group))
                for group in groups
            ]

    def rows(self, wanted: dict[int, dict[int, int]]) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Yield the row group, the number in it and the cells of each row in `wanted`, which is keyed by those two."""
        with self._opened() as file:
            for group, numbers in sorted(wanted.items()):
                rows = self._rows_of(file, group, [self.layout.audio, *self.layout.others])
                for number, row in zip(range(max(numbers) + 1), rows, strict=False):
                    if number in numbers:
                        yield group, number, row

    def _have_bytes(self, file: Any, group: int) -> list[bool]:
        """Tell from the footer where it can, since looking would fetch the audio."""
        about, leaf = file.metadata.row_group(group), self.layout.bytes_leaf
        if not leaf:
            return [False] * int(about.num_rows)
        chunk = next(c for c in map(about.column, range(about.num_columns)) if c.path_in_schema == leaf)
        nulls = chunk.statistics.null_count if chunk.statistics else None
        if nulls in (0, about.num_rows) or (nulls is None and chunk.total_compressed_size > _SMALL_CHUNK_BYTES):
            return [not nulls] * int(about.num_rows)
        return [self.layout.audio_in(row)[0] is not None for row in self._rows_of(file, group, [leaf])]

    @staticmethod
    def _rows_of(file: Any, group: int, columns: list[str]) -> Iterator[dict[str, Any]]:
        for batch in file.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False):
            yield from batch.to_pylist()

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.shard.open() as stream:
                yield pq.ParquetFile(stream, metadata=self._footer, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except DatasetError as error:
            raise DatasetError(f"{self.shard.name}: {error}") from None
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise DatasetError(f"{self.shard.name} cannot be read as parquet: {quoted(str(error), 200)}") from error
