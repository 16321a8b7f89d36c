"""What a Detector and its worker process send to each other."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from feature_pipeline.cases.domain import DomainFit
from feature_pipeline.speech.left_out import LeftOut
from feature_pipeline.tools.definition import ToolDefinition


class Setup(NamedTuple):
    """`fits` has each tool's stored fit for each channel, in the case set's order. `tools` are those that can run."""

    tools: dict[str, ToolDefinition]
    fits: dict[str, dict[str, Any]]
    channels: tuple[str, ...]
    domain: DomainFit


class Request(NamedTuple):
    """`audio` is a path or a file's bytes."""

    audio: str | bytes
    suffix: str
    max_seconds: float


class Progress(NamedTuple):
    """Seconds of audio, and the tool that is about to run. `total` is 0 until the duration is known."""

    done: float
    total: float
    tool: str = ""


@dataclass
class MeasuredSide:
    """The lists have an item for each segment. A reading array is (channels, tools), with NaN where there is none."""

    name: str
    times: list[tuple[float, float]] = field(default_factory=list)
    acoustics: list[Any] = field(default_factory=list)
    readings: list[Any] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    envelope: tuple[float, ...] = ()
    failures: Counter[str] = field(default_factory=Counter)  # By tool.
    first_failure: dict[str, str] = field(default_factory=dict)


class MeasuredFile(NamedTuple):
    duration: float
    sides: list[MeasuredSide]
