"""The part of an episode's last `info` that both games share."""

from typing import Any

from voiceenv.errors import VoiceEnvError
from voiceenv.v1 import env_pb2 as pb


def verdict_info(outcome: pb.Outcome) -> dict[str, Any]:
    """The verdict and the truth. Protobuf reads an absent field as 0, so each one's presence is checked."""
    for name in ("grade", "true_label"):
        if not outcome.HasField(name):
            raise VoiceEnvError(f"the server ended the episode without a {name}", field=name)
    return {
        "correct": outcome.grade.correct,
        "true_label": outcome.true_label,
        "predicted_label": outcome.predicted_label if outcome.HasField("predicted_label") else None,
        "confidence": outcome.confidence if outcome.HasField("confidence") else None,
        "truncated": outcome.truncated,
        "sample_id": outcome.sample_id,
    }
