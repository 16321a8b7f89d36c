"""An observation as Python code sees it."""

from typing import Any

from voiceenv.classic.text import render
from voiceenv.v1 import observation_pb2 as pb

_FIELDS = tuple(field.name for field in pb.Observation.DESCRIPTOR.fields)


class Observation:
    """All that a policy may see. Fields become plain Python values only when they are read."""

    __slots__ = ("_message", "_visible")

    def __init__(self, message: pb.Observation) -> None:
        self._message = message
        self._visible: dict[str, dict[str, Any]] | None = None

    @property
    def task_name(self) -> str:
        return self._message.task_name

    @property
    def difficulty(self) -> str:
        return self._message.difficulty

    @property
    def step_number(self) -> int:
        """Actions taken so far."""
        return self._message.step_number

    @property
    def hint(self) -> str:
        return self._message.hint

    @property
    def available_actions(self) -> list[str]:
        return self._message.available_actions[:]

    @property
    def actions_taken(self) -> list[str]:
        return self._message.actions_taken[:]

    @property
    def features(self) -> list[float]:
        """48 z-scores in the order of FEATURE_NAMES. A slot reads 0.05 until its request is made."""
        return self._message.features[:]

    @property
    def visible_features(self) -> dict[str, dict[str, Any]]:
        """The evidence so far, under "temporal", "spectral", "comparison" and "analysis"."""
        if self._visible is None:
            self._visible = {field.name: plain(part) for field, part in self._message.visible_features.ListFields()}
        return self._visible

    @property
    def comparison_result(self) -> dict[str, Any] | None:
        return self.visible_features.get("comparison")

    @property
    def evidence_summary(self) -> str | None:
        return self._message.evidence_summary or None

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        return {name: getattr(self, name) for name in _FIELDS}

    def to_text(self) -> str:
        """The compact text that a language model is shown."""
        return render(self._message)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Observation) and self._message == other._message

    def __reduce__(self) -> tuple[Any, ...]:
        return Observation, (self._message,)

    def __repr__(self) -> str:
        return f"<Observation of {self.task_name} at step {self.step_number}, showing {list(self.visible_features)}>"


def plain(message: Any) -> dict[str, Any]:
    """Every field of a message without maps, zeros included, as dicts, lists and scalars."""
    fields = {}
    for name in message.DESCRIPTOR.fields_by_name:
        value = getattr(message, name)
        if not isinstance(value, (float, str, int)):
            if hasattr(value, "DESCRIPTOR"):
                value = plain(value)
            elif (value := value[:]) and hasattr(value[0], "DESCRIPTOR"):
                value = [plain(item) for item in value]
        fields[name] = value
    return fields
