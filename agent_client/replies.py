"""Replies in, Python values out."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from voiceenv.classic.actions import EVIDENCE
from voiceenv.errors import VoiceEnvError
from voiceenv.observation import plain
from voiceenv.rpc.wire import error_from_wire, parse
from voiceenv.v1 import env_pb2 as pb


def _unparsed_results() -> Any:
    """PlayResponse with each result left as bytes. Parsed whole, one kept observation would keep its whole batch."""
    file = descriptor_pb2.FileDescriptorProto(name="unparsed.proto", syntax="proto3")
    field = file.message_type.add(name="PlayResponse").field.add(name="results")
    field.number, field.type, field.label = pb.PlayResponse.RESULTS_FIELD_NUMBER, field.TYPE_BYTES, field.LABEL_REPEATED
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("PlayResponse"))


_UNPARSED = _unparsed_results()


def read_results(reply: bytes, expected: int) -> list[pb.Transition | VoiceEnvError]:
    results = [parse(pb.Result, result) for result in parse(_UNPARSED, reply).results]
    if len(results) != expected:
        raise VoiceEnvError(f"the server sent {len(results)} results for {expected} commands")
    return [result.transition if result.HasField("transition") else error_from_wire(result.error) for result in results]


def step_info(transition: pb.Transition) -> dict[str, Any]:
    """The `info` of a step: empty until the last."""
    if not transition.done:
        return {}
    outcome, observation = transition.outcome, transition.observation
    grade, actions, truncated = outcome.grade, observation.actions_taken[:], outcome.truncated
    info = {
        "score": grade.score,
        "skill": grade.skill,
        "success": grade.success,
        "correct": grade.correct,
        "true_label": outcome.true_label,
        "predicted_label": None if truncated else outcome.predicted_label,
        "confidence": None if truncated else outcome.confidence,
        "truncated": truncated,
        "sample_id": outcome.sample_id,
        "grader_breakdown": plain(grade.components),
        "grader_weights": plain(grade.weights),
        "penalties": {part.reason: part.amount for part in grade.penalties},
        "episode_summary": {
            "actions_taken": actions,
            "evidence_gathered": [kind for request, kind in EVIDENCE.items() if request in actions],
            "total_steps": len(actions),
        },
        "rules_version": grade.rules_version,
    }
    if observation.difficulty == "realtime":
        info["realtime_time_penalty"], info["realtime_extra_steps"] = grade.time_penalty, grade.extra_steps
    if outcome.clip:
        info["clip"] = dict(sorted(outcome.clip.items()))
    return info
