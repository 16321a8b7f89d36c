"""Collects the results of one batch of commands, including those that must wait for the grader."""

from collections.abc import Sequence

from env_service.game import Ending
from voiceenv.errors import UnavailableError, VoiceEnvError
from voiceenv.limits import MAX_MESSAGE_BYTES
from voiceenv.rpc.joining import doubles_encoder, field_encoder
from voiceenv.rpc.wire import error_from_wire, error_to_wire
from voiceenv.v1 import env_pb2 as pb
from voiceenv.v1 import grader_pb2

_as_result = field_encoder(pb.PlayResponse, "results", "transition")
_as_outcome, _as_grade = field_encoder(pb.Transition, "outcome"), field_encoder(pb.Outcome, "grade")
_as_reward = doubles_encoder(pb.Transition, "reward")
_DONE = pb.Transition(done=True).SerializeToString()
_as_grade_request = field_encoder(grader_pb2.GradeRequest, "trajectories")


def _encode_error(error: VoiceEnvError) -> bytes:
    return pb.PlayResponse(results=[pb.Result(error=error_to_wire(error))]).SerializeToString()


_NO_ROOM = _encode_error(UnavailableError("the reply was full; send this command again", "REPLY_TOO_LARGE"))


class BatchReply:
    """The encoded entries of a PlayResponse, one for each command. An episode's last entry waits for `add_grades`."""

    def __init__(self) -> None:
        self.results: list[bytes] = []
        self.trajectories: list[bytes] = []  # The encoded entries of a GradeRequest.
        self.error_reasons: list[str] = []
        # For each trajectory: its place in `results`, and its encoded Transition and Outcome, which lack the grade.
        self._waiting: list[tuple[int, bytes, bytes]] = []

    def add_transition(self, transition: bytes, ending: Ending | None) -> None:
        if ending is None:
            self.results.append(_as_result(transition))
            return
        outcome, trajectory = ending
        outcome.true_label = trajectory.true_label
        if trajectory.HasField("verdict"):
            verdict = trajectory.verdict
            outcome.predicted_label, outcome.confidence = verdict.label, verdict.confidence
        else:
            outcome.truncated = True
        self.trajectories.append(_as_grade_request(trajectory.SerializeToString()))
        self._waiting.append((len(self.results), transition, outcome.SerializeToString(deterministic=True)))
        self.results.append(b"")

    def add_error(self, error: VoiceEnvError) -> None:
        self.results.append(b"")
        self._set_error(len(self.results) - 1, error)

    def add_grades(self, batch: slice, grades: Sequence[grader_pb2.GradeResult] | VoiceEnvError) -> None:
        """Finish the episodes of `trajectories[batch]` with the grader's results, or with the reason that it failed."""
        if isinstance(grades, VoiceEnvError):
            for place, _, _ in self._waiting[batch]:
                self._set_error(place, grades)
            return
        for (place, transition, outcome), result in zip(self._waiting[batch], grades, strict=True):
            if result.HasField("grade"):
                grade = result.grade
                graded = _as_outcome(_as_grade(grade.SerializeToString()) + outcome)
                self.results[place] = _as_result(b"".join((transition, _DONE, _as_reward([grade.reward]), graded)))
            else:
                self._set_error(place, error_from_wire(result.error))

    def _set_error(self, place: int, error: VoiceEnvError) -> None:
        self.results[place] = _encode_error(error)
        self.error_reasons.append(error.reason)

    def held_bytes(self) -> int:
        """About how much is kept while the grader works. Each trajectory is also in the request and in the call."""
        waiting = sum([len(transition) for _, transition, _ in self._waiting])
        return sum(map(len, self.results)) + waiting + 3 * sum(map(len, self.trajectories))

    def encode(self) -> bytes:
        """The PlayResponse. The last results are replaced by an error if they would not fit in one message."""
        size, kept = sum(map(len, self.results)), len(self.results)
        while size > MAX_MESSAGE_BYTES:
            kept -= 1
            size += len(_NO_ROOM) - len(self.results[kept])
            self.error_reasons.append("REPLY_TOO_LARGE")
        return b"".join(self.results[:kept] + [_NO_ROOM] * (len(self.results) - kept))
