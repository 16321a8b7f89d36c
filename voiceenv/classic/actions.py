"""The five actions, and when each is legal."""

from typing import Any

from voiceenv.classic.tasks import REALTIME_FREE_STEPS, Task
from voiceenv.errors import ActionError, quoted, unknown
from voiceenv.limits import MAX_REASONING_BYTES, MAX_STEPS

TEMPORAL = "request_temporal_features"
SPECTRAL = "request_spectral_features"
COMPARISON = "request_comparison"
ANALYZE = "analyze_evidence"
CLASSIFY = "final_classify"

ACTION_TYPES = (TEMPORAL, SPECTRAL, COMPARISON, ANALYZE, CLASSIFY)
EVIDENCE = {TEMPORAL: "temporal", SPECTRAL: "spectral", COMPARISON: "comparison"}  # Request -> its kind.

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
        return ACTION_TYPES[:-1]
    return ACTION_TYPES


def check_action(action_type: object, available: History) -> None:
    """Refuse an action type that is not among those available."""
    if not available:
        raise ActionError("the episode has ended, so no action_type is allowed; reset", "EPISODE_ENDED", "action_type")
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


_ALLOWED = {
    "label": "0 (real) or 1 (fake)",
    "confidence": "a number from 0 to 1",
    "reasoning": f"text of at most {MAX_REASONING_BYTES} bytes of UTF-8",
}


def bad_field(field: str, value: object) -> ActionError:
    """The error for one field of a verdict. None is a missing value."""
    found = "missing" if value is None else quoted(value)
    return ActionError(f"{field} is {found}; it must be {_ALLOWED[field]}", field=field)


def read_verdict(message: Any) -> tuple[int, float, str]:
    """The label, confidence and reasoning of an Action or Verdict message, once checked."""
    label, confidence, reasoning = message.label, message.confidence, message.reasoning
    if label != 1 and (label or not message.HasField("label")):
        raise bad_field("label", label or None)
    if not 0 < confidence <= 1 and (confidence or not message.HasField("confidence")):
        raise bad_field("confidence", confidence or None)
    if len(reasoning) > MAX_REASONING_BYTES // 4:
        check_reasoning_size(len(reasoning.encode()))
    return label, confidence, reasoning


def check_reasoning_size(size: int) -> None:
    if size > MAX_REASONING_BYTES:
        raise ActionError(f"reasoning has {size} bytes; it must be {_ALLOWED['reasoning']}", field="reasoning")
