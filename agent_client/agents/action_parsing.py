"""Reads actions as models really write them. What could mean two things is an error, for the model to see."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from voiceenv.errors import ActionError, quoted
from voiceenv.features import FAKE, REAL
from voiceenv.specs import TaskSpec
from voiceenv.verdicts import CLASSIFY

Action = dict[str, Any]

_NAME_KEYS = ("action_type", "action", "name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "action_input", "input")
_LABELS = dict.fromkeys(("0", "real", "human", "bonafide", "bona fide", "genuine"), REAL) | dict.fromkeys(
    ("1", "fake", "synthetic", "spoof", "ai"), FAKE
)
_THOUGHT = r"(?:think|thinking|thought|reasoning)"
_OPENS, _CLOSES = re.compile(rf"<{_THOUGHT}>|\[THINK\]", re.I), re.compile(rf"</{_THOUGHT}>|\[/THINK\]", re.I)
_FENCED = re.compile(r"```(.*?)```", re.DOTALL)
_OBJECT_START = re.compile(r"""\{\s*["']""")
_BRACES = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}]""", re.DOTALL)
_MOST_OBJECTS = 30  # Bounds the work on a reply that loops.
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def actions_in_text(text: str, spec: TaskSpec) -> list[Action]:
    """The actions that a reply with no tool call asks for, in order. At least one."""
    text = _without_thinking(text)
    if (bare := text.strip("`*\"'(). \n")) in spec.actions:
        return [{"action_type": bare}]
    actions: list[Action] = []
    for part in ("\n".join(_FENCED.findall(text)), text):  # Beside a fence, the rest is commentary.
        for action in (_action(fields, spec) for fields in _objects(part)):
            if action and action not in actions:
                actions.append(action)
        if actions:
            break
    if not actions:
        raise ActionError('the reply holds no action; send a tool call, or one JSON object with an "action_type"')
    check_one_verdict(actions)
    return actions


def action_in_call(function: dict[str, Any], spec: TaskSpec) -> Action:
    """The action of a tool call's "function"."""
    name = _name(function.get("name"))
    if not _parameters(name, spec):
        return {"action_type": name}
    arguments = _decoded(function.get("arguments") or {})
    if not isinstance(arguments, dict):
        raise ActionError(f"the arguments {quoted(arguments)} are no JSON object")
    return _action(_lowered(arguments) | {"action_type": name}, spec) or {}


def check_one_verdict(actions: list[Action]) -> None:
    verdicts = [(a.get("label"), a.get("confidence")) for a in actions if a["action_type"] == CLASSIFY]
    if any(verdict != verdicts[0] for verdict in verdicts[1:]):
        raise ActionError("the reply holds verdicts that differ; send one")


def _without_thinking(text: str) -> str:
    text = text.strip()
    if text.startswith("{") and isinstance(_decoded(text), dict):  # A tag in here is part of a string.
        return text
    text = _CLOSES.split(text)[-1].strip()  # Some chat templates put the opening tag in the prompt.
    return "" if _OPENS.match(text) else text


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost objects in a text."""
    if isinstance(whole := _decoded(text), dict):
        yield whole
        return
    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (start := _OBJECT_START.search(text, position)):
            return
        position, depth = start.end(), 0
        for token in _BRACES.finditer(text, start.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                if isinstance(found := _decoded(text[start.start() : token.end()]), dict):
                    position = token.end()
                    yield found
                break


def _decoded(value: Any) -> Any:
    """What a string encodes, however often: JSON, or Python's spelling of it. Else the value itself."""
    for _ in range(3):
        if not isinstance(value, str):
            break
        try:
            value = json.loads(value, strict=False)
        except _UNREADABLE:
            with suppress(*_UNREADABLE), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                value = ast.literal_eval(value.strip()) if value.lstrip().startswith("{") else value
            break
    return value


def _lowered(fields: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in fields.items()}


def _action(fields: dict[Any, Any], spec: TaskSpec, depth: int = 0) -> Action | None:
    fields = _lowered(fields)
    for key in _ARGUMENT_KEYS:
        if isinstance(arguments := _decoded(fields.get(key)), dict):
            fields = _lowered(arguments) | fields
    name = next((fields[key] for key in _NAME_KEYS if key in fields), CLASSIFY if "label" in fields else None)
    if isinstance(name, dict):
        return _action(name, spec, depth + 1) if depth < 2 else None
    if name is None:
        return None
    name = _name(name)
    action = {"action_type": name} | {key: fields[key] for key in _parameters(name, spec) if key in fields}
    if name != CLASSIFY:
        return action
    reasoning = fields.get("reasoning", fields.get("reason"))
    if isinstance(reasoning, list) and all(isinstance(line, str) for line in reasoning):
        reasoning = " ".join(reasoning)
    label = fields.get("label")
    return action | {
        "label": _LABELS.get(label.strip().lower(), label) if isinstance(label, str) else label,
        "confidence": _confidence(fields.get("confidence")),
        "reasoning": reasoning.encode(errors="replace").decode() if isinstance(reasoning, str) else reasoning,
    }


def _parameters(name: Any, spec: TaskSpec) -> dict[str, Any]:
    return spec.actions[name].schema["properties"] if isinstance(name, str) and name in spec.actions else {}


def _name(name: Any) -> Any:
    return name.strip().lower().removeprefix("functions.").removesuffix("()") if isinstance(name, str) else name


def _confidence(value: Any) -> Any:
    """A percentage counts only with its sign: without one, 1 or 5 could be on any scale."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value.strip()[:-1]) / 100 if value.strip().endswith("%") else float(value)
    return value
