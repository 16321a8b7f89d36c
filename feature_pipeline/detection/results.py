"""What a Detector returns. Importing this module loads no audio library."""

from dataclasses import asdict, dataclass
from typing import Any

from voiceenv.errors import RequestError

SYNTHETIC, NO_SIGN, UNSURE = "synthetic", "no_sign_of_synthesis", "unsure"
EXPLANATIONS = ("all_real", "all_synthetic", "partly_synthetic")


class InvalidOption(RequestError):
    """A prior or a false-alarm rate that cannot be used. `field` is the option's name."""


@dataclass(frozen=True)
class About:
    """What a case set knows. `notice` says so in whole sentences, and belongs in every output."""

    data: str
    fingerprint: str
    generators: tuple[str, ...]
    tools: tuple[str, ...]
    notice: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"generators": list(self.generators), "tools": list(self.tools)}


@dataclass(frozen=True)
class JudgedSegment:
    """Times are in seconds. A reading is a tool's log likelihood ratio of fake to real, or None if it gave none."""

    start: float
    end: float
    p_fake: float
    readings: dict[str, float | None]
    side: str


@dataclass(frozen=True)
class LeftOutSpan:
    """`kind` is silence, ring_tone, key_tone, music, noise, short_speech or damaged."""

    start: float
    end: float
    kind: str
    side: str


@dataclass(frozen=True)
class Side:
    """One audio channel of a file, judged by itself: "mono", "left", "right" or "channel 3".

    `channel` is the case set's channel that it is most like, or None if it has no speech. `explanations` has the
    probability of each of EXPLANATIONS. `envelope` is at most 1,000 peak levels from 0 to 1, evenly spread in time.
    """

    side: str
    p_fake: float
    finding: str
    channel: str | None
    explanations: dict[str, float]
    segments: tuple[JudgedSegment, ...]
    left_out: tuple[LeftOutSpan, ...]
    envelope: tuple[float, ...]

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("side", "p_fake", "finding", "channel", "explanations")}


@dataclass(frozen=True)
class Detection:
    """The result for one file. `p_fake` is the probability that any of its speech is synthetic, given `prior`.

    `finding` is "synthetic" from a `p_fake` of `threshold` on, and otherwise "no_sign_of_synthesis" or "unsure".
    It is never "human", since the detector knows only `generators`.
    """

    file: str
    p_fake: float
    finding: str
    duration: float
    prior: float
    threshold: float
    generators: tuple[str, ...]
    sides: tuple[Side, ...]
    warnings: tuple[str, ...]

    @property
    def segments(self) -> list[JudgedSegment]:
        """The segments of all sides, in time order."""
        return sorted((segment for side in self.sides for segment in side.segments), key=lambda found: found.start)

    @property
    def left_out(self) -> list[LeftOutSpan]:
        return sorted((span for side in self.sides for span in side.left_out), key=lambda span: span.start)

    def to_dict(self) -> dict[str, Any]:
        """This file's object in the output of `voiceenv detect --json`."""
        return {
            **{name: getattr(self, name) for name in ("file", "p_fake", "finding", "duration", "prior", "threshold")},
            "generators": list(self.generators),
            "sides": [side.to_dict() for side in self.sides],
            "segments": [asdict(segment) for segment in self.segments],
            "left_out": [asdict(span) for span in self.left_out],
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True)
class Failure:
    """A file that could not be judged."""

    file: str
    error: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
