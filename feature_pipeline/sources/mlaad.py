"""MLAAD, whose fakes lie in fake/LANGUAGE/MODEL/ with a meta.csv each, and M-AILABS, whose texts they read aloud."""

import csv
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from feature_pipeline.recording import Recording
from feature_pipeline.sources.folder import audio_files, class_of, note_on_strays
from feature_pipeline.sources.manifest import HEADER_WITHIN_LINES
from feature_pipeline.sources.paths import name_key, shown, walk
from feature_pipeline.sources.rows import read_columns
from feature_pipeline.sources.text import read_text
from feature_pipeline.sources.vocabulary import squash, tidy
from voiceenv.errors import DatasetError
from voiceenv.features import FAKE, REAL

META = "meta.csv"
_HEADER = {"path", "originalfile", "modelname"}
# An M-AILABS file lies in LOCALE/[by_book/]GENDER/READER/BOOK/wavs/, or in mix/BOOK/wavs/ if the book has many readers.
_READER = re.compile(r"(?:^|/)(?:(?:fe)?male/([^/]+)/[^/]+|(mix/[^/]+))/wavs/")
_LANGUAGE = re.compile(r"(?:^|/)([a-z]{2})(?:_[A-Z]{2})?/")
_ORIGINALS = "original"  # MLAAD-tiny brings its real clips, in original/LANGUAGE/.


def is_meta(text: str) -> bool:
    return _header(text[: 1 << 16].splitlines()) is not None


def has_meta(folder: str, files: list[str]) -> bool:
    try:
        return META in files and is_meta(read_text(Path(folder, META)))
    except DatasetError:  # Another collection may keep anything under this name.
        return False


def read_mlaad(root: Path, audio_root: Path | None) -> tuple[list[Recording], list[str]]:
    """Return the recordings, and warnings. The real clips are looked for under `root` and under `audio_root`."""
    fakes: list[Recording] = []
    reals: dict[str, str] = {}  # absolute path -> name
    strays: dict[str, str] = {}
    readers: dict[str, str] = {}  # the name of an original's file -> its reader
    for top in (root, audio_root) if audio_root else (root,):
        for folder, files in walk(top):
            parts = Path(folder).relative_to(top).parts
            found = {os.path.abspath(Path(folder, f)): shown("/".join((*parts, f))) for f in audio_files(files)}
            label = FAKE if has_meta(folder, files) else class_of(parts) if found else None
            if label == FAKE:
                fakes += _fakes(Path(folder), parts, files, readers) if top is root else ()
            elif label == REAL or top is not root or _ORIGINALS in parts or _reader(f"{os.path.abspath(folder)}/"):
                reals |= found
            else:
                strays |= found
    if not reals:
        raise DatasetError(
            f"{root} is laid out as MLAAD, which holds only fakes; unpack M-AILABS in it, or name it with --audio"
        )
    recordings = fakes
    for path, name in reals.items():
        key, language = _file_key(name), _LANGUAGE.search(name)
        columns = {"speaker": _reader(path) or readers.get(key, ""), "language": language[1] if language else ""}
        recordings.append(Recording(name, path, REAL, columns, group_key="" if columns["speaker"] else key))
    return recordings, note_on_strays([name for path, name in strays.items() if path not in reals])


def _fakes(folder: Path, parts: tuple[str, ...], files: list[str], readers: dict[str, str]) -> Iterator[Recording]:
    """Yield one model's files, whether only on disk or only in its table, and add their originals to `readers`."""
    rows = {_file_key(row["path"]): row for row in _rows(folder / META)} if META in files else {}
    names = {key: posixpath.basename(row["path"].replace("\\", "/")) for key, row in rows.items()}
    names |= {_file_key(file): file for file in audio_files(files)}
    place, first = Path(os.path.abspath(folder)), next(iter(rows.values()), {})
    for key, file in names.items():
        row = rows.get(key, {})
        original = row.get("originalfile", "").replace("\\", "/")
        cells = {
            "speaker": _reader(original),
            "generator": row.get("modelname") or first.get("modelname") or shown(place.name),
            "language": row.get("language") or first.get("language") or shown(place.parent.name),
        }
        if cells["speaker"]:
            readers[_file_key(original)] = cells["speaker"]
        group_key = "" if cells["speaker"] else _file_key(original)
        yield Recording(shown("/".join((*parts, file))), str(folder / file), FAKE, *read_columns(cells), group_key)


def _rows(path: Path) -> Iterator[dict[str, str]]:
    """Parse each line alone, since a transcript may hold a stray quote. The columns that are used come before it."""
    lines = read_text(path).splitlines()
    if (header := _header(lines)) is None:
        raise DatasetError(f"{path} lacks MLAAD's columns path, original_file and model_name")
    delimiter, names = header
    for line in lines:
        row = dict(zip(names, _cells(line, delimiter), strict=False))
        # Any other line is the header, or the rest of a transcript.
        if row.keys() >= _HEADER and re.search(r"\.\w{3,4}$", row["path"]):
            yield row


def _header(lines: list[str]) -> tuple[str, list[str]] | None:
    for line in lines[:HEADER_WITHIN_LINES]:
        for delimiter in "|,;\t":
            if set(names := [squash(cell) for cell in _cells(line, delimiter)]) >= _HEADER:
                return delimiter, names
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    return [tidy(cell) for cell in next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])]


def _reader(path: str) -> str:
    found = _READER.search(path)
    return shown(found[1] or found[2]) if found else ""


def _file_key(path: str) -> str:
    return posixpath.basename(name_key(path))
