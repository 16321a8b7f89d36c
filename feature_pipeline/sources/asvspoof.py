"""The countermeasure protocols of ASVspoof 2019, 2021 and 5, which have one trial on each line."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from feature_pipeline.recording import Recording
from feature_pipeline.sources.paths import shown, walk
from feature_pipeline.sources.text import read_text
from voiceenv.errors import DatasetError, quoted
from voiceenv.features import FAKE, REAL

# The fields after the speaker and the trial, told apart by their number. A dash marks one that is not kept.
LAYOUTS = {
    len(fields.split()) + 2: fields.split()
    for fields in (
        "environment generator key",  # 2019 LA and PA
        "codec transmission generator key trim subset",  # 2021 LA
        "gender codec codec_quality codec_seed attack_tag generator key -",  # 5, track 1
        "room microphone distance attacker_room attacker_microphone replay_device attacker_distance key trim subset",
        "codec origin generator key trim subset vocoder - - - -",  # 2021 DF, below 2021 PA
    )
}
KEYS = {"bonafide": REAL, "spoof": FAKE}
PARTITIONS = {"T": "train", "D": "validation", "E": "test"}
_TRIAL = re.compile(r"(?:(?:LA|PA|DF)_)?([TDE])_\w+")
_PROTOCOL = re.compile(
    r"ASVspoof2019\.[LP]A\.cm\.\w+\.tr[nl]\.txt|ASVspoof5\.(train|\w+\.track_1)\.tsv|trial_metadata\.txt", re.IGNORECASE
)
_AUDIO_FOLDER = re.compile(r"ASVspoof20(19|21)_(LA|PA|DF)_(train|dev|eval).*|flac(_[TDE].*)?", re.IGNORECASE)
_LEVELS_UP = 4  # This many levels lead from keys/LA/CM/ to the folder that holds the keys and the audio.


def is_protocol(text: str) -> bool:
    fields = text[:4096].lstrip().partition("\n")[0].split()
    return any(_TRIAL.fullmatch(field) for field in fields[:2]) or (
        len(fields) in LAYOUTS and bool(KEYS.keys() & fields)
    )


def find_protocols(root: Path) -> list[Path]:
    """Return a download's protocols, without the speaker verification files of the same name under ASV/."""
    found = (Path(folder, file) for folder, files in walk(root) for file in files if _PROTOCOL.fullmatch(file))
    return [path for path in found if path.parent.name != "ASV"]


def read_protocols(paths: Sequence[Path], audio_root: Path | None) -> tuple[list[Recording], list[str]]:
    """Return the recordings, and warnings about protocols whose audio was not downloaded."""
    recordings, absent = [], []
    for path in paths:
        trials = _trials(path)
        files = _audio_files([audio_root] if audio_root else _audio_folders(path), {trial for trial, _, _ in trials})
        if not files:
            absent.append(path.name)
            continue
        folder = os.path.dirname(next(iter(files.values())))
        for trial, label, columns in trials:
            file = files.get(trial) or os.path.join(folder, f"{trial}.flac")
            recordings.append(Recording(shown(os.path.basename(file)), file, label, columns))
    if not recordings:
        raise DatasetError(f"found none of the audio files that {absent[0]} lists; name their folder with --audio")
    return recordings, [f"{name} was passed over, since none of its audio files were found" for name in absent]


def _trials(path: Path) -> list[tuple[str, int, dict[str, str]]]:
    trials, width = [], 0
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := line.split()):
            continue
        width = width or len(fields)
        row = dict(zip(LAYOUTS.get(width, ()), map(sys.intern, fields[2:]), strict=False))
        problem = ""
        if width <= 2:
            problem = "it lists trials with no labels; for ASVspoof 2021 use keys/*/CM/trial_metadata.txt"
        elif (
            {"target", "nontarget"} & set(fields) or width == 4 or (width == 5 and row.get("environment") in ("F", "M"))
        ):
            problem = "it is a speaker verification protocol; use the countermeasure (cm, CM or track_1) one"
        elif not row or len(fields) != width:
            problem = f"it has {len(fields)} fields, not {width if row else ' or '.join(map(str, LAYOUTS))}"
        elif row["key"].lower() not in KEYS:
            problem = f"its key {quoted(row['key'])} is neither bonafide nor spoof"
        elif "/" in fields[1]:
            problem = f"its trial {quoted(fields[1])} is not a file's name"
        if problem:
            raise DatasetError(f"{path.name}, row {number}: {problem}")
        label, trial = KEYS[row.pop("key").lower()], fields[1].removesuffix(".flac")
        partition = _TRIAL.fullmatch(trial)
        row |= {"speaker": sys.intern(fields[0]), "split": PARTITIONS[partition[1]] if partition else "train"}
        trials.append((trial, label, {name: value for name, value in row.items() if "-" not in (name, value)}))
    if not trials:
        raise DatasetError(f"{path.name} is empty")
    return trials


def _audio_folders(protocol: Path) -> list[Path]:
    """Return the protocol's own folder, and the nearby folders that have the organizers' names for audio."""
    near = protocol.absolute().parents[:_LEVELS_UP]
    readable = (folder for folder in near if os.access(folder, os.R_OK))
    return [near[0], *(child for folder in readable for child in sorted(folder.iterdir()) if _is_audio_folder(child))]


def _is_audio_folder(path: Path) -> bool:
    return bool(_AUDIO_FOLDER.fullmatch(path.name)) and path.is_dir()


def _audio_files(roots: Sequence[Path], trials: set[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for root in roots:
        for folder, files in walk(root):
            for file in files:
                stem, suffix = os.path.splitext(file)
                if stem in trials and suffix.lower() in (".flac", ".wav"):
                    found.setdefault(stem, os.path.join(folder, file))
        if len(found) == len(trials):
            break
    return found
