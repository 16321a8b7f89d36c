"""The parts of a recording that are not measured, and how neighbouring ones are joined for a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

_MAX_PAUSE = 0.7  # Seconds between two key presses, or two bursts of one ring.
_MAX_MUSIC_BREAK = 2.5  # Seconds of a rest, a drum fill or a pure note inside a piece of music.
_QUIET_KINDS = ("silence", "noise")


@dataclass(frozen=True, slots=True)
class LeftOut:
    """`kind` is silence, ring_tone, key_tone, music, noise, short_speech or damaged. Times are seconds in the file."""

    start: float
    end: float
    kind: str


def joined(spans: Sequence[LeftOut]) -> list[LeftOut]:
    """Consecutive spans, with each stretch of one kind of sound made into one span."""
    result: list[LeftOut] = []
    for span in spans:
        first = _continued(result, span)
        result[first:] = [replace(span, start=result[first].start) if first < len(result) else span]
    return result


def _continued(earlier: Sequence[LeftOut], span: LeftOut) -> int:
    """The index of the earlier span that `span` continues, or the length of `earlier` if it continues none."""
    music = span.kind == "music"
    for index in reversed(range(len(earlier))):
        candidate = earlier[index]
        if span.start - candidate.end > (_MAX_MUSIC_BREAK if music else _MAX_PAUSE):
            break
        if candidate.kind == span.kind:
            return index
        may_absorb = music or (span.kind.endswith("_tone") and candidate.kind in _QUIET_KINDS)
        if not may_absorb or candidate.kind in ("damaged", "key_tone"):
            break
    return len(earlier)
