"""The five actions, and when each is legal."""

from typing import Any

from voiceenv.classic.tasks import MAX_STEPS, REALTIME_FREE_STEPS, Task
from voiceenv.errors import ActionError, unknown
from voiceenv.verdicts import CLASSIFY, episode_ended

TEMPORAL = "request_temporal_features"
SPECTRAL = "request_spectral_features"
COMPARISON = "request_comparison"
ANALYZE = "analyze_evidence"

INVESTIGATIONS = (TEMPORAL, SPECTRAL, COMPARISON, ANALYZE)
ACTION_TYPES = (*INVESTIGATIONS, CLASSIFY)
# The kind of evidence that each request shows.
EVIDENCE = {TEMPORAL: "temporal", SPECTRAL: "spectral", COMPARISON: "comparison"}

History = tuple[str, ...]

DESCRIPTIONS = {
    TEMPORAL: "Measure how steady the voice is: jitter, shimmer and the harmonics-to-noise ratio (hnr).",
    SPECTRAL: "Measure the spectrum: 20 MFCC means and deviations, zcr, centroid, bandwidth, rolloff and rms.",
    COMPARISON: "Compare all 48 features with the average real voice and the average fake voice.",
    ANALYZE: "Set the evidence gathered so far against what is typical of each class, with each signal's reliability.",
    CLASSIFY: "Give the verdict, which ends the episode.",
}


def argument_schema(action_type: str) -> dict[str, Any]:
    """The JSON Schema of an action's arguments."""
    if action_type != CLASSIFY:
        return {"type": "object", "properties": {}}
    return {
        "type": "object",
        "properties": {
            "label": {"type": "integer", "enum": [0, 1], "description": "0 for a real human voice, 1 for a fake."},
            "confidence": {
                "type": "number",
                "minimum": 0,
                "maximum": 1,
                "description": "The probability that the label is right. 0.5 means that you cannot tell.",
            },
            "reasoning": {"type": "string", "description": "The evidence that you relied on, and your conclusion."},
        },
        "required": ["label", "confidence"],
    }


def standard_steps(task: Task) -> History:
    """The usual investigation, up to its verdict."""
    return (TEMPORAL, SPECTRAL) if task.realtime else (TEMPORAL, SPECTRAL, COMPARISON, ANALYZE)


def available_actions(task: Task, history: History) -> History:
    if len(history) >= MAX_STEPS or CLASSIFY in history:
        return ()
    if task.realtime and len(history) < REALTIME_FREE_STEPS:
        return INVESTIGATIONS
    return ACTION_TYPES


def check_action(action_type: object, available: History) -> None:
    """Raise an ActionError unless the action type is one of those available."""
    if not available:
        raise episode_ended()
    if not isinstance(action_type, str) or action_type not in ACTION_TYPES:
        raise ActionError(unknown("action_type", action_type, available), field="action_type")
    if action_type not in available:
        raise ActionError(
            f'action_type "{action_type}" needs {REALTIME_FREE_STEPS} actions before it in this task; '
            f"allowed now: {', '.join(available)}",
            "VERDICT_TOO_EARLY",
            "action_type",
        )


def check_history(task: Task, history: History) -> None:
    for step, action_type in enumerate(history):
        check_action(action_type, available_actions(task, history[:step]))
