"""The reply to one batch of commands, joined from parts that are already encoded."""

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

from env_service.classic.episodes import SEED_BYTES
from env_service.classic.evidence import Reading
from env_service.classic.positions import Position
from voiceenv.classic.text import render
from voiceenv.errors import UnavailableError, VoiceEnvError
from voiceenv.limits import MAX_MESSAGE_BYTES
from voiceenv.rpc.wire import VARINT, error_from_wire, error_to_wire, nest, tag, varint
from voiceenv.v1 import env_pb2 as pb
from voiceenv.v1 import grader_pb2, observation_pb2

if TYPE_CHECKING:
    from env_service.core import Move

_RESULTS = tag(pb.PlayResponse, "results")
_TRANSITION = tag(pb.Result, "transition")
_OBSERVATION, _REWARD, _TEXT, _SETUP, _OUTCOME = (
    tag(pb.Transition, name) for name in ("observation", "reward", "text", "setup", "outcome")
)
_VISIBLE = tag(observation_pb2.Observation, "visible_features")
_SEED = tag(pb.Setup, "seed")
_GRADE, _SAMPLE_ID = tag(pb.Outcome, "grade"), tag(pb.Outcome, "sample_id")
_TRAJECTORIES = tag(grader_pb2.GradeRequest, "trajectories")
_VERDICT, _REASONING = tag(grader_pb2.Trajectory, "verdict"), tag(grader_pb2.Verdict, "reasoning")

# By label. Those that end in a tag go on with the confidence.
_TRAJECTORY_TRUTH = [grader_pb2.Trajectory(true_label=label).SerializeToString() for label in (0, 1)]
_OUTCOME_TRUTH = [pb.Outcome(true_label=label).SerializeToString() for label in (0, 1)]
_VERDICT_START = [
    grader_pb2.Verdict(label=label).SerializeToString() + tag(grader_pb2.Verdict, "confidence") for label in (0, 1)
]
_PREDICTION_START = [
    pb.Outcome(predicted_label=label).SerializeToString() + tag(pb.Outcome, "confidence") for label in (0, 1)
]
_TRUNCATED = pb.Outcome(truncated=True).SerializeToString()

_double = struct.Struct("<d").pack


def _observation(position: Position, readings: Sequence[Reading]) -> bytes:
    t, s, c = position.shown
    temporal, spectral, comparison = readings[t], readings[s], readings[c]
    analysis = summary = b""
    if position.analysed:
        t, s, c = position.analysed
        analysis, summary = position.instruments.analyse(readings[t], readings[s], readings[c])
    visible = temporal.temporal + spectral.spectral + comparison.comparison
    return b"".join(
        (
            position.observation,
            spectral.low_slots,
            temporal.temporal_slots,
            spectral.high_slots,
            _VISIBLE,
            VARINT[len(visible) + len(analysis)],
            visible,
            analysis,
            comparison.comparison_result,
            summary,
        )
    )


def _result(transition: bytes) -> bytes:
    size = varint(len(transition))
    return b"".join((_RESULTS, varint(len(_TRANSITION) + len(size) + len(transition)), _TRANSITION, size, transition))


def _refusal(error: VoiceEnvError) -> bytes:
    return nest(_RESULTS, pb.Result(error=error_to_wire(error)).SerializeToString())


_NO_ROOM = _refusal(UnavailableError("the reply was full; send this command again", "REPLY_TOO_LARGE"))


class BatchReply:
    """Holds each command's entry of a PlayResponse. Those that end an episode wait for `settle`."""

    def __init__(self, commands: int) -> None:
        self.results = [b""] * commands
        self.trajectories: list[bytes] = []  # Entries of a GradeRequest.
        self.refusals: list[str] = []  # Their reasons.
        self._waiting: list[tuple[int, bytes, bytes]] = []  # The place, and the Transition and Outcome so far.

    def refuse(self, index: int, error: VoiceEnvError) -> None:
        self.results[index] = _refusal(error)
        self.refusals.append(error.reason)

    def answer(self, move: "Move", readings: Sequence[Reading]) -> None:
        index, position, seed, clip, request, verdict = move
        observation = _observation(position, readings)
        transition = b"".join(
            (
                position.before_seed,
                seed.to_bytes(SEED_BYTES, "little"),
                position.after_seed,
                _OBSERVATION,
                VARINT[len(observation)],
                observation,
            )
        )
        if request.include_text:
            transition += nest(_TEXT, render(observation_pb2.Observation.FromString(observation)).encode())
        if position.setup:
            transition += nest(_SETUP, _SEED + varint(seed) + position.setup)
        if not position.done:
            self.results[index] = _result(transition)
            return

        truth = position.labels[clip]
        trajectory = position.trajectory + _TRAJECTORY_TRUTH[truth]
        outcome = _OUTCOME_TRUTH[truth] + nest(_SAMPLE_ID, position.dataset.clip_id(clip))
        if verdict:
            label, confidence, reasoning = verdict
            stated = _double(confidence)
            trajectory += nest(_VERDICT, _VERDICT_START[label] + stated + nest(_REASONING, reasoning.encode()))
            outcome += _PREDICTION_START[label] + stated
        else:
            outcome += _TRUNCATED
        if request.include_clip:
            # A file's name may hold bytes that are no UTF-8.
            row = {key: value.encode(errors="replace").decode() for key, value in position.dataset.clip(clip).items()}
            outcome += pb.Outcome(clip=row).SerializeToString(deterministic=True)
        self.trajectories.append(nest(_TRAJECTORIES, trajectory))
        self._waiting.append((index, transition, outcome))

    def size(self) -> int:
        """About the bytes kept while waiting for the grader. A trajectory is also in the request and in the call."""
        waiting = sum([len(transition) for _, transition, _ in self._waiting])
        return sum(map(len, self.results)) + waiting + 3 * sum(map(len, self.trajectories))

    def settle(self, batch: slice, grades: Sequence[grader_pb2.GradeResult] | VoiceEnvError) -> None:
        """Finish the episodes of `trajectories[batch]` with what the grader said, or with why it said nothing."""
        if isinstance(grades, VoiceEnvError):
            for index, _, _ in self._waiting[batch]:
                self.refuse(index, grades)
            return
        for (index, transition, outcome), result in zip(self._waiting[batch], grades, strict=True):
            grade = result.grade
            if encoded := grade.SerializeToString():
                ending = nest(_OUTCOME, nest(_GRADE, encoded) + outcome)
                self.results[index] = _result(b"".join((transition, _REWARD, _double(grade.reward), ending)))
            else:
                self.refuse(index, error_from_wire(result.error))

    def reply(self) -> bytes:
        """The PlayResponse, within the limit of a message."""
        reply = b"".join(self.results)
        size, kept = len(reply), len(self.results)
        if size <= MAX_MESSAGE_BYTES:
            return reply
        while size > MAX_MESSAGE_BYTES:
            kept -= 1
            size += len(_NO_ROOM) - len(self.results[kept])
            self.refusals.append("REPLY_TOO_LARGE")
        return b"".join(self.results[:kept]) + _NO_ROOM * (len(self.results) - kept)
