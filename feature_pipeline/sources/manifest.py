"""A table with a `file` and a `label` column, as spreadsheets and scripts save it. In-the-Wild's meta.csv is one."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from feature_pipeline.recording import Recording
from feature_pipeline.sources.paths import Locator
from feature_pipeline.sources.rows import read_columns, read_label
from feature_pipeline.sources.vocabulary import find_columns, label_of, squash, tidy
from voiceenv.errors import DatasetError, quoted

HEADER_WITHIN_LINES = 50


class Header(NamedTuple):
    line: int  # Counted from 0.
    delimiter: str
    names: list[str]


def find_header(text: str) -> Header | None:
    """Find the first line that names `file` and `label` with some delimiter. Titles and notes may stand above it."""
    for number, line in enumerate(islice(io.StringIO(text[: 1 << 20], newline=""), HEADER_WITHIN_LINES)):
        for delimiter in ",;\t|":
            names = [tidy(cell) for cell in next(csv.reader([line[:100_000]], delimiter=delimiter), [])]
            if {"file", "label"} <= find_columns(names).keys():
                return Header(number, delimiter, [name.strip('"# ') for name in names])
    return None


def read_manifest(path: Path, text: str, audio_root: Path | None = None) -> list[Recording]:
    header = find_header(text)
    if header is None:
        first = next((line for line in text[:10_000].splitlines() if line.strip()), "")
        raise DatasetError(
            f"{path.name} has no header row with the columns `file` and `label`, "
            + (f"and is no ASVspoof protocol; it begins {quoted(first)}" if first else "since it is empty")
        )
    positions = find_columns(header.names)
    names = list(header.names)
    for role, position in positions.items():
        if sum(squash(name) == squash(header.names[position]) for name in header.names) > 1:
            raise DatasetError(f"{path.name} has more than one column named {quoted(header.names[position])}")
        names[position] = role
    if len(named := [name for name in names if name]) != len(set(named)):
        twice = next(name for name in named if named.count(name) > 1)
        raise DatasetError(f"{path.name} has more than one column named {quoted(twice)}")

    files = (cells[positions["file"]] for _, cells in _rows(path, text, header))
    locator = Locator(audio_root or path.parent, files)
    recordings = []
    for number, cells in _rows(path, text, header):
        try:
            if any(cells[len(names) :]):
                raise DatasetError(f"it has more cells than the header; put quotes round one with {header.delimiter!r}")
            row = {name: cell for name, cell in zip(names, cells, strict=False) if name}
            written, label = row.pop("file"), read_label(row.pop("label"))
            if not written:
                raise DatasetError("it names no file")
            if re.match(r"[a-z][a-z0-9+]+://", written):
                raise DatasetError(f"file {quoted(written)} is an address; download it and give its path")
            recordings.append(Recording(*locator.locate(written), label, *read_columns(row)))
            if bool(recordings[-1].columns.get("split")) != bool(recordings[0].columns.get("split")):
                raise DatasetError("some rows have a split and some do not; give every row one, or none")
        except DatasetError as error:
            raise DatasetError(f"{path.name}, row {number}: {error}") from None
    if not recordings:
        raise DatasetError(f"{path.name} has a header and no rows")
    return recordings


def _rows(path: Path, text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield line numbers and cells, without empty rows, comments and repeats of the header."""
    lines = islice(io.StringIO(text, newline=""), header.line + 1, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    number = header.line + 2
    try:
        for row in reader:
            cells = [tidy(cell) for cell in row]
            # An unclosed quote swallows the rows below it, which would then be lost without an error.
            for cell in cells:
                if "\n" in cell.replace("\r", "\n") and _holds_a_row(cell, header):
                    raise csv.Error("a quote is not closed")
            comment = bool(cells) and cells[0].startswith(("#", "```")) and not _holds_a_label(cells, header)
            if any(cells) and not comment and cells != header.names:
                yield number, cells + [""] * (len(header.names) - len(cells))
            number = header.line + 2 + reader.line_num
    except csv.Error as error:
        raise DatasetError(f"{path.name}, row {number}: {error}") from None


def _holds_a_label(cells: list[str], header: Header) -> bool:
    position = find_columns(header.names)["label"]
    return position < len(cells) and label_of(tidy(cells[position])) is not None


def _holds_a_row(cell: str, header: Header) -> bool:
    return any(_holds_a_label(line.split(header.delimiter), header) for line in cell.splitlines()[1:])
