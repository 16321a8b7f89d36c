"""JSON Schemas of what is sent and answered."""

from typing import Any

from google.protobuf import message_factory

from voiceenv.classic.actions import ACTION_TYPES, CLASSIFY, argument_schema
from voiceenv.classic.rewards import REWARD_MODES
from voiceenv.classic.tasks import TASK_NAMES
from voiceenv.limits import MAX_SEED
from voiceenv.v1 import observation_pb2
from voiceenv_gateway.documents import JsonObject

_TEXT, _NUMBER, _INTEGER, _FLAG = ({"type": name} for name in ("string", "number", "integer", "boolean"))


def _object(properties: JsonObject, *required: str) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(required)}


def _array(items: JsonObject) -> JsonObject:
    return {"type": "array", "items": items}


def _or_null(schema: JsonObject) -> JsonObject:
    return {"anyOf": [schema, {"type": "null"}]}


def _of_message(descriptor: Any) -> JsonObject:
    empty, properties = message_factory.GetMessageClass(descriptor)(), {}
    for field in descriptor.fields:
        if field.message_type:
            schema = _of_message(field.message_type)
        else:
            schema = {field.TYPE_STRING: _TEXT, field.TYPE_DOUBLE: _NUMBER}.get(field.type, _INTEGER)
        properties[field.name] = _array(schema) if hasattr(getattr(empty, field.name), "append") else schema
    return _object(properties)


def _observation() -> JsonObject:
    properties = _of_message(observation_pb2.Observation.DESCRIPTOR)["properties"]
    properties |= {name: _or_null(properties[name]) for name in ("comparison_result", "evidence_summary")}
    return _object(properties, *properties)


_EPISODE = _TEXT | {"description": "The token of the episode. It holds the seed, so keep it from the policy."}
_VERDICT = argument_schema(CLASSIFY)

ACTION = _object({"action_type": _TEXT | {"enum": list(ACTION_TYPES)}, **_VERDICT["properties"]}, "action_type") | {
    "if": {"properties": {"action_type": {"const": CLASSIFY}}},
    "then": {"required": _VERDICT["required"]},
}
OBSERVATION = _observation()
_STATE = {
    "task_name": _TEXT,
    "difficulty": _TEXT,
    "step_number": _INTEGER,
    "done": _FLAG,
    "action_history": _array(_TEXT),
    "revealed_features": _array(_TEXT),
    "step_rewards": _array(_NUMBER),
}
STATE = _object(_STATE, *_STATE)
RESET = _object(
    {
        "task_name": _TEXT | {"enum": list(TASK_NAMES)},
        "seed": _or_null({"type": ["integer", "string"], "minimum": 0, "maximum": MAX_SEED, "pattern": "^[0-9]+$"}),
        "split": _TEXT,
        "reward_mode": _TEXT | {"enum": list(REWARD_MODES)},
        "dataset_fingerprint": _TEXT,
        "include_text": _FLAG,
    }
)
STEP = _object({"episode": _EPISODE, "include_text": _FLAG, "include_clip": _FLAG}) | {
    "anyOf": [ACTION, _object({"action": ACTION}, "action"), _object({"forfeit": {"const": True}}, "forfeit")]
}
_REPLY = {
    "observation": OBSERVATION,
    "reward": _NUMBER,
    "done": _FLAG,
    "info": {"type": "object", "description": "The setup after a reset, the grade at the end, and empty between."},
    "reward_parts": {"type": "object", "additionalProperties": _NUMBER},
    "episode": _EPISODE,
}
REPLY = _object(_REPLY | {"text": _TEXT}, *_REPLY)
_ERROR = {"reason": _TEXT, "message": _TEXT, "field": _TEXT, "retryable": _FLAG}
ERROR = _object({"error": _object(_ERROR, *_ERROR)}, "error")
