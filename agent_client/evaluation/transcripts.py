"""One episode as a line of JSON, and the part of it that statistics need."""

import codecs
import io
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from agent_client.agents.recorder import EpisodeRecorder
from voiceenv.classic.tasks import Components
from voiceenv.errors import SetupError
from voiceenv.features import LABEL_NAMES
from voiceenv.speakers import speaker_of

Transcript = dict[str, Any]
Key = tuple[str, str, int]  # Agent, task, seed.

VERDICT, TRUNCATED, FORFEITED, FAILED = STATUSES = "verdict", "truncated", "forfeited", "failed"

_FROM_INFO = ("true_label", "skill", "score", "correct", "success", "sample_id", "clip", "rules_version")


def transcript(key: Key, seat: EpisodeRecorder, failure: str | None) -> Transcript:
    record: Transcript = dict(zip(("agent", "task", "seed"), key, strict=True))
    if failure is not None:
        record |= {"status": FAILED, "error": failure}
    else:
        record["status"] = (
            FORFEITED if "forfeit" in seat.steps[-1] else TRUNCATED if seat.info["truncated"] else VERDICT
        )
        record |= {name: seat.info[name] for name in _FROM_INFO} | {"components": seat.info["grader_breakdown"]}
    return record | {"tokens": seat.tokens, "opening": seat.opening, "steps": seat.steps}


def actions_of(record: Transcript) -> list[dict[str, Any]]:
    """The actions that were taken, without the tries that were refused."""
    return [step["action"] for step in record["steps"] if "action" in step]


class GradedEpisode(NamedTuple):
    """A graded episode."""

    seed: int
    status: str
    truth: int
    p_fake: float  # NaN with no verdict.
    skill: float
    score: float
    correct: bool
    success: bool
    components: Components
    steps: int
    refused: int
    tokens: tuple[int, int] | None  # Prompt, completion.
    speaker: str
    clip: dict[str, str]

    @property
    def kind(self) -> str:
        """What the clip is. The adversarial task grades some clips on the other label."""
        return self.clip.get("label", LABEL_NAMES[self.truth])


def outcome(record: Transcript, clips: dict[str, dict[str, str]]) -> GradedEpisode:
    """`clips` lets the outcomes of one clip share its row."""
    actions, tokens, p_fake = actions_of(record), record["tokens"], math.nan
    if record["status"] == VERDICT:
        confidence = float(actions[-1]["confidence"])
        p_fake = round(confidence if actions[-1]["label"] else 1 - confidence, 12)  # So that 1 - 0.7 ties with 0.3.
    clip = clips.setdefault(record["sample_id"], {name: str(value) for name, value in record["clip"].items()})
    return GradedEpisode(
        seed=record["seed"],
        status=STATUSES[STATUSES.index(record["status"])],
        truth=(0, 1).index(record["true_label"]),
        p_fake=p_fake,
        skill=float(record["skill"]),
        score=float(record["score"]),
        correct=bool(record["correct"]),
        success=bool(record["success"]),
        components=Components(*(float(record["components"][name]) for name in Components._fields)),
        steps=len(actions),
        refused=sum("refused" in step for step in record["steps"]),
        tokens=tokens and (int(tokens["prompt"]), int(tokens["completion"])),
        speaker=speaker_of(clip, record["sample_id"]),
        clip=clip,
    )


def read_transcripts(path: Path) -> Iterator[tuple[int, Transcript | None]]:
    """Each line's number and transcript. None stands for a last line that a crash, or a run under way, left torn."""
    try:
        with path.open("rb") as raw:
            encoding = _encoding(raw.peek(4)[:4], path)
            for number, line in enumerate(io.TextIOWrapper(raw, encoding, "surrogateescape"), 1):
                if text := line.strip().strip("\0\x1a\ufeff"):
                    yield number, _parsed(text, line.endswith("\n"), f"{path}, line {number}")
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise SetupError(f"{path} is not text in UTF-8 or UTF-16") from error


def _encoding(start: bytes, path: Path) -> str:
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise SetupError(f"{path} is an archive; unpack it")
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"


def _parsed(text: str, ended: bool, place: str) -> Transcript | None:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        if not ended and text.startswith("{"):
            return None
        record = None
    if not isinstance(record, dict):
        raise SetupError(f"{place} is not a JSON object; transcripts are JSONL, one whole episode on each line")
    return record


def damaged_line(path: Path, number: int, error: Exception) -> SetupError:
    cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
    return SetupError(f"{path}, line {number} is not a transcript of voiceenv eval: {cause}")
