"""Remembers each recording's outcome under its content and the recipe, so that no build repeats another's work."""

import hashlib
import json
import os
import platform
import sqlite3
import threading
import time
from dataclasses import astuple
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from feature_pipeline.recording import ChannelInfo, Measurement, Skip
from voiceenv.errors import SetupError

_LIBRARIES = ("av", "librosa", "numpy", "praat-parselmouth", "scipy", "soxr")


def default_cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "voiceenv")


@cache
def recipe() -> dict[str, str]:
    """All that can change a recording's numbers: our code, the libraries and the kind of machine."""
    package = Path(__file__).parent
    sources = [package / "recording.py", *sorted((package / "audio").glob("*.py"))]
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    return {"code": code, "machine": platform.machine(), **{name: metadata.version(name) for name in _LIBRARIES}}


class Cache:
    """SQLite, because a killed process leaves no half entry in it and builds can share it. Thread-safe."""

    def __init__(self, folder: Path) -> None:
        name = hashlib.sha256(json.dumps(recipe()).encode()).hexdigest()[:16]
        self._path, self._lock = folder / f"features-{name}.sqlite", threading.Lock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = NORMAL")
        self._execute("CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, facts, features, signature)")

    def get(self, key: bytes) -> Measurement | Skip | None:
        row = self._execute("SELECT facts, features, signature FROM outcomes WHERE key = ?", key)
        if row is None:
            return None
        facts = json.loads(row[0])
        return Skip(*facts) if row[1] is None else Measurement(facts[0], row[1], row[2], ChannelInfo(*facts[1:]))

    def put(self, key: bytes, outcome: Measurement | Skip) -> None:
        row: tuple[str, bytes | None, bytes | None]
        if isinstance(outcome, Skip):
            row = json.dumps(astuple(outcome)), None, None
        else:
            row = json.dumps([outcome.id, *astuple(outcome.channel_info)]), outcome.features, outcome.signature
        self._execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)", key, *row)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _execute(self, statement: str, *values: object) -> Any:
        deadline = time.monotonic() + 10
        while True:
            try:
                with self._lock:
                    return self._db.execute(statement, values).fetchone()
            except sqlite3.Error as error:
                # SQLite's own patience does not cover two builds that create the file at the same moment.
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise self._unusable(error) from error
                time.sleep(0.05)

    def _unusable(self, error: Exception) -> SetupError:
        cause = getattr(error, "strerror", None) or error
        return SetupError(f"cannot use the cache {self._path}: {cause}; make room, delete it or choose another --cache")
