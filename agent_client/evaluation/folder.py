"""A run folder: the settings, and transcripts that are only ever added to."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TextIO

from agent_client.evaluation.run import Run, Settings
from agent_client.evaluation.transcripts import FAILED, Key, Transcript, damaged_line, read_transcripts
from voiceenv.errors import SetupError, quoted

FORMAT_VERSION = 1
SETTINGS, TRANSCRIPTS = "run.json", "transcripts.jsonl"
RESULTS, EPISODES, REPORT = "results.csv", "episodes.csv", "report.html"


def read_run(folder: Path) -> Run:
    """Open a run folder, also one that is still being written."""
    run = _read_settings(folder)
    for number, record in read_transcripts(folder / TRANSCRIPTS):
        try:
            if record is not None:
                run.add(record)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise damaged_line(folder / TRANSCRIPTS, number, error) from error
    return run


def _read_settings(folder: Path) -> Run:
    path = folder / SETTINGS
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise SetupError(f"{folder} has run format {saved['format_version']}, from a newer voiceenv; upgrade")
        settings = Settings(**{field.name: saved["settings"][field.name] for field in fields(Settings)})
        if not (settings.cells and settings.seeds and all(isinstance(own, dict) for own in settings.agents.values())):
            raise ValueError("it names no episodes")
        return Run(settings, dict(saved["dataset"]))
    except (FileNotFoundError, NotADirectoryError):
        raise SetupError(f"{folder} is not a run folder: it has no {SETTINGS}; make one with eval --out") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise SetupError(f"{path} is damaged ({error!r})") from error


class RunFolder:
    """A folder that this process alone writes to, until it closes it or dies."""

    def __init__(self, path: Path, fresh: Run) -> None:
        """`run` is `fresh`, or what an earlier process made of the same settings."""
        self.path = path
        with self._writing():
            path.mkdir(parents=True, exist_ok=True)
            self._check_unused()
            self._file = open(path / TRANSCRIPTS, "a+b", buffering=0)  # noqa: SIM115
        try:
            with self._writing():
                self._lock()
                self.run = self._resume(fresh)
        except BaseException:
            self.close()
            raise

    def append(self, record: Transcript, durable: bool) -> None:
        """`durable` makes the episode outlast a power cut, and not only this process."""
        line = memoryview(json.dumps(record, separators=(",", ":")).encode() + b"\n")
        with self._writing():
            while line:
                line = line[self._file.write(line) :]
            if durable:
                os.fsync(self._file.fileno())

    def transcripts(self) -> Iterator[Transcript]:
        """The one that stands for each episode, in the order of the settings and not of finishing."""
        places: dict[Key, tuple[int, bool]] = {}
        with self._writing(), open(self.path / TRANSCRIPTS, "rb") as file:
            while line := file.readline():
                if line.strip():
                    record = json.loads(line)
                    key = record["agent"], record["task"], record["seed"]
                    if key not in places or places[key][1]:
                        places[key] = file.tell() - len(line), record["status"] == FAILED
            for key in self.run.settings.episode_keys():
                if key in places:
                    file.seek(places[key][0])
                    yield json.loads(file.readline())

    @contextmanager
    def replacing(self, name: str) -> Iterator[TextIO]:
        """Write a file that readers see whole or not at all."""
        draft = self.path / f".{name}.part"
        with self._writing():
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)

    def close(self) -> None:
        self._file.close()

    def _check_unused(self) -> None:
        if not (self.path / SETTINGS).exists():
            for name in (TRANSCRIPTS, RESULTS, EPISODES, REPORT):
                if (self.path / name).exists() and (self.path / name).stat().st_size:
                    raise SetupError(f"{self.path} has a {name} but no {SETTINGS}; give another --out", field="out")

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another run is writing to {self.path}; wait, or give another --out") from None

    def _resume(self, fresh: Run) -> Run:
        if (self.path / SETTINGS).exists():
            saved = read_run(self.path)
            difference = next(_differences(asdict(saved.settings), asdict(fresh.settings)), None)
            if not difference:
                self._end_last_line()
                fresh.graded, fresh.failed = saved.graded, saved.failed
                return fresh
            # With no grade but the baselines', nothing is lost: a misspelt model is being put right.
            if any(graded for (agent, _), graded in saved.graded.items() if agent not in saved.settings.baselines):
                raise SetupError(f"{self.path} holds a run with {difference}; use its settings, or another --out")
            for name in (RESULTS, EPISODES, REPORT):
                (self.path / name).unlink(missing_ok=True)
            self._file.truncate(0)
        with self.replacing(SETTINGS) as file:
            about = {"format_version": FORMAT_VERSION, "settings": asdict(fresh.settings), "dataset": fresh.dataset}
            print(json.dumps(about, indent=2), file=file)
        return fresh

    def _end_last_line(self) -> None:
        """Drop a torn last line, or finish one that lacks only its line break."""
        tail = b""
        with open(self.path / TRANSCRIPTS, "rb") as file:
            if not file.read(2).isascii() or b"\0" in file.read(2):
                raise SetupError(f"{self.path / TRANSCRIPTS} was saved again; to resume, save it as UTF-8 with no BOM")
            file.seek(0)
            for tail in file:  # noqa: B007
                pass
            size = file.tell()
        if tail and not tail.endswith(b"\n"):
            try:
                json.loads(tail)
                self._file.write(b"\n")
            except ValueError:
                self._file.truncate(size - len(tail))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(f"cannot write to {self.path}: {error.strerror}", field="out") from error


def _differences(saved: dict[str, Any], asked: dict[str, Any]) -> Iterator[str]:
    for name in {**saved, **asked}:
        was, now = saved.get(name), asked.get(name)
        if isinstance(was, dict) and isinstance(now, dict):
            if was.keys() == now.keys() or name != "agents":
                yield from _differences(was, now)
                continue
            was, now = list(was), list(now)
        if was != now:
            yield f"{name} {quoted(was, 160)}, not {quoted(now, 160)}"
