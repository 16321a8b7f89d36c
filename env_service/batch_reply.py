"""Collects the results of one batch of commands, including those that must wait for the grader."""

from collections.abc import Sequence

from voiceenv.errors import UnavailableError, VoiceEnvError
from voiceenv.limits import MAX_MESSAGE_BYTES
from voiceenv.rpc.joining import field_encoder
from voiceenv.rpc.wire import error_from_wire, error_to_wire
from voiceenv.v1 import env_pb2 as pb
from voiceenv.v1 import grader_pb2

_as_response = field_encoder(pb.PlayResponse, "results")
_as_result = field_encoder(pb.Result, "transition")
_as_grade_request = field_encoder(grader_pb2.GradeRequest, "trajectories")

_WAITING_TRANSITION_BYTES = 4096  # About what a parsed transition takes in memory.


def _encode_transition(transition: pb.Transition) -> bytes:
    return _as_response(_as_result(transition.SerializeToString(deterministic=True)))


def _encode_error(error: VoiceEnvError) -> bytes:
    return _as_response(pb.Result(error=error_to_wire(error)).SerializeToString())


_NO_ROOM = _encode_error(UnavailableError("the reply was full; send this command again", "REPLY_TOO_LARGE"))


class BatchReply:
    """The encoded entries of a PlayResponse, one for each command. An episode's last entry waits for `add_grades`."""

    def __init__(self) -> None:
        self.results: list[bytes] = []
        self.trajectories: list[bytes] = []  # The encoded entries of a GradeRequest.
        self.error_reasons: list[str] = []
        self._waiting: list[tuple[int, pb.Transition]] = []  # For each trajectory, its place in `results`.

    def add_transition(self, transition: pb.Transition, trajectory: grader_pb2.Trajectory | None) -> None:
        if trajectory is None:
            self.results.append(_encode_transition(transition))
            return
        outcome = transition.outcome
        outcome.true_label = trajectory.true_label
        if trajectory.HasField("verdict"):
            verdict = trajectory.verdict
            outcome.predicted_label, outcome.confidence = verdict.label, verdict.confidence
        else:
            outcome.truncated = True
        self.trajectories.append(_as_grade_request(trajectory.SerializeToString()))
        self._waiting.append((len(self.results), transition))
        self.results.append(b"")

    def add_error(self, error: VoiceEnvError) -> None:
        self.results.append(b"")
        self._set_error(len(self.results) - 1, error)

    def add_grades(self, batch: slice, grades: Sequence[grader_pb2.GradeResult] | VoiceEnvError) -> None:
        """Finish the episodes of `trajectories[batch]` with the grader's results, or with the reason that it failed."""
        if isinstance(grades, VoiceEnvError):
            for index, _ in self._waiting[batch]:
                self._set_error(index, grades)
            return
        for (index, transition), result in zip(self._waiting[batch], grades, strict=True):
            if result.HasField("grade"):
                grade = result.grade
                transition.reward = grade.reward
                transition.outcome.grade.CopyFrom(grade)
                self.results[index] = _encode_transition(transition)
            else:
                self._set_error(index, error_from_wire(result.error))

    def _set_error(self, index: int, error: VoiceEnvError) -> None:
        self.results[index] = _encode_error(error)
        self.error_reasons.append(error.reason)

    def held_bytes(self) -> int:
        """About how much is kept while the grader works. Each trajectory is also in the request and in the call."""
        waiting = len(self._waiting) * _WAITING_TRANSITION_BYTES
        return sum(map(len, self.results)) + waiting + 3 * sum(map(len, self.trajectories))

    def encode(self) -> bytes:
        """The PlayResponse. The last results are replaced by an error if they would not fit in one message."""
        size, kept = sum(map(len, self.results)), len(self.results)
        while size > MAX_MESSAGE_BYTES:
            kept -= 1
            size += len(_NO_ROOM) - len(self.results[kept])
            self.error_reasons.append("REPLY_TOO_LARGE")
        return b"".join(self.results[:kept]) + _NO_ROOM * (len(self.results) - kept)
