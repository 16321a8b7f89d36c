"""Writes the clips and the manifest that `voiceenv build` reads."""

import csv
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import track

from scripts.starter.audio import write
from scripts.starter.pairs import Pair, pairs
from scripts.starter.speakers import SPEAKERS

MANIFEST = "manifest.csv"


def write_manifest(work: Path) -> None:
    (work / MANIFEST).unlink(missing_ok=True)  # A manifest exists only when all of its clips do.
    total = sum(speaker.clips for speaker in SPEAKERS)
    progress = track(pairs(work), "Making pairs", total, console=Console(stderr=True))
    rows = [row for pair in progress for row in _write_clips(work, pair)]
    with open(work / MANIFEST, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _write_clips(work: Path, pair: Pair) -> Iterator[dict[str, str]]:
    human, fake = pair.clips()
    for label, wave, speaker, generator in (
        ("real", human, pair.speaker.name, ""),
        ("fake", fake, pair.voice, pair.generator),
    ):
        file = f"clips/{pair.name}.{label}.wav"
        write(work / file, wave)
        yield {
            "file": file,
            "label": label,
            "speaker": speaker,
            "generator": generator,
            "split": pair.split,
            "language": pair.speaker.language,
            "source": pair.speaker.source,
            "pair": pair.name,
        }
