"""From measured recordings to the clips of a dataset: duplicates out, splits in, and a note of what was left out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feature_pipeline.batch import RecordingResult
from feature_pipeline.copies import near_copies
from feature_pipeline.recording import Measurement, Recording, Skip
from feature_pipeline.splits import choose_held_out, choose_test_groups, link_groups
from voiceenv.errors import DatasetError, quoted, unknown
from voiceenv.features import FAKE, LABEL_NAMES, REAL
from voiceenv.speakers import speaker_key


@dataclass(slots=True)
class Clip:
    recording: Recording
    measurement: Measurement
    origin: bytes
    duplicates: tuple["Clip", ...] = ()  # Duplicates that were dropped in its favour.
    split: str = ""
    group: int = 0  # Clips that share a speaker or a recording.

    def column(self, name: str) -> str:
        return self.recording.columns.get(name, "")

    @property
    def speaker(self) -> str:
        return speaker_key(self.column("speaker"))

    @property
    def generator(self) -> str:
        return self.column("generator") if self.recording.label == FAKE else ""


class LeftOut(NamedTuple):
    recording: Recording
    why: Skip


@dataclass
class Selection:
    clips: list[Clip]  # In the order of their ids.
    left_out: list[LeftOut]
    near_copies: list[tuple[Clip, Clip]]
    split_by_source: bool

    def rows(self) -> Iterator[dict[str, str]]:
        """The table of clips."""
        seen = {clip.generator for clip in self.clips if clip.split == "train"}
        for clip in self.clips:
            own = {
                "id": clip.measurement.id,
                "file": clip.recording.name,
                "label": LABEL_NAMES[clip.recording.label],
                "split": clip.split,
                "speaker": clip.column("speaker"),
                "generator": clip.generator,
                "generator_seen": clip.generator and ("seen" if clip.generator in seen else "unseen"),
            }
            theirs = {
                f"source_{name}" if name in own else name: value
                for name, value in clip.recording.columns.items()
                if name not in ("speaker", "generator") and not (name == "split" and self.split_by_source)
            }
            yield theirs | own


def select(results: Iterable[RecordingResult], hold_out: Sequence[str] | None) -> Selection:
    """`hold_out` names generators to keep out of train; with None they are chosen, unless the source has splits."""
    clips, left_out = _distinct(results)
    _require_both_classes(clips, left_out)
    signatures = np.frombuffer(b"".join(clip.measurement.signature for clip in clips), np.uint8)
    pairs = sorted(near_copies(signatures.reshape(len(clips), -1)))
    groups: list[int] = link_groups(len(clips), _marks(clips), pairs).tolist()
    strata = [(clip.recording.label, clip.generator) for clip in clips]
    generators = sorted({generator for _, generator in strata} - {""})
    for name in hold_out or ():
        if name not in generators:
            raise DatasetError(unknown("generator to hold out", name, generators or ["none; the source names none"]))

    given = {clip.column("split") for clip in clips}
    split_by_source = "train" in given and len(given) > 1
    if hold_out is None:
        hold_out = [] if split_by_source else choose_held_out(strata, groups)
    test = set() if split_by_source else choose_test_groups(strata, groups, hold_out)
    kept = []
    for clip, group in zip(clips, groups, strict=True):
        split = clip.column("split") if split_by_source else "test" if group in test else "train"
        if split == "train" and clip.generator in hold_out:
            why = f"its generator {quoted(clip.generator)} is held out, and its speaker or recording is in train"
            left_out.append(LeftOut(clip.recording, Skip("held out", why)))
        else:
            clip.split, clip.group = split, group
            kept.append(clip)
    _require_both_classes([clip for clip in kept if clip.split == "train"], left_out, ' in the split "train"')
    left_out.sort(key=lambda item: (item.why.cause, _precedence(item.recording)))
    copies = [(clips[a], clips[b]) for a, b in pairs if clips[a].split and clips[b].split]
    return Selection(kept, left_out, copies, split_by_source)


def labels_of(clips: Sequence[Clip]) -> NDArray[np.uint8]:
    return np.array([clip.recording.label for clip in clips], np.uint8)


def _distinct(results: Iterable[RecordingResult]) -> tuple[list[Clip], list[LeftOut]]:
    by_id: dict[str, list[Clip]] = defaultdict(list)
    left_out = []
    for recording, outcome, origin, _ in results:
        if isinstance(outcome, Skip):
            left_out.append(LeftOut(recording, outcome))
        else:
            by_id[outcome.id].append(Clip(recording, outcome, origin))
    clips = []
    for clip_id in sorted(by_id):
        same = sorted(by_id.pop(clip_id), key=lambda clip: _precedence(clip.recording))
        by_label = {clip.recording.label: clip.recording.name for clip in reversed(same)}
        if len(by_label) > 1:
            for clip in same:
                other = 1 - clip.recording.label
                why = f"{by_label[other]} has the same audio and is labelled {LABEL_NAMES[other]}"
                left_out.append(LeftOut(clip.recording, Skip("conflicting labels", why)))
            continue
        kept, kept.duplicates = same[0], tuple(same[1:])
        clips.append(kept)
        duplicate = Skip("duplicate", f"it has the same audio as {kept.recording.name}")
        left_out += [LeftOut(twin.recording, duplicate) for twin in kept.duplicates]
    return clips, left_out


def _precedence(recording: Recording) -> tuple[bool, str, int, list[tuple[str, str]]]:
    """Of duplicates the one in train stays, so that nothing is tested on what was trained on."""
    columns = recording.columns
    return columns.get("split") != "train", recording.name, recording.label, sorted(columns.items())


def _marks(clips: Sequence[Clip]) -> Iterator[tuple[int, Hashable]]:
    for row, clip in enumerate(clips):
        for copy in (clip, *clip.duplicates):
            yield row, copy.origin
            if copy.recording.group_key:
                yield row, copy.recording.group_key.casefold()
            if copy.speaker:
                yield row, copy.speaker


def _require_both_classes(clips: Sequence[Clip], left_out: Sequence[LeftOut], where: str = "") -> None:
    for label in {REAL, FAKE} - {clip.recording.label for clip in clips}:
        lost = sorted(
            (why.cause, recording.name, why.detail) for recording, why in left_out if recording.label == label
        )
        message = f"there are no usable {LABEL_NAMES[label]} clips{where}"
        if lost:
            cause, count = Counter(item[0] for item in lost).most_common(1)[0]
            _, name, detail = next(item for item in lost if item[0] == cause)
            message += (
                f": {len(lost)} were skipped, {count} of them like {quoted(name, 120)}: {quoted(detail, 200)[1:-1]}"
            )
        raise DatasetError(message)
