"""What every part of voiceenv agrees on. Only the names in `__all__`, and `voiceenv.v1`, are public."""

from typing import TYPE_CHECKING, Any

from voiceenv.classic.actions import ACTION_TYPES
from voiceenv.classic.tasks import RULES_VERSION, TASK_NAMES
from voiceenv.errors import ActionError, DatasetError, RequestError, SetupError, UnavailableError, VoiceEnvError
from voiceenv.features import FEATURE_NAMES

if TYPE_CHECKING:
    from voiceenv.observation import Observation

__all__ = [
    "ACTION_TYPES",
    "FEATURE_NAMES",
    "RULES_VERSION",
    "TASK_NAMES",
    "ActionError",
    "DatasetError",
    "Observation",
    "RequestError",
    "SetupError",
    "UnavailableError",
    "VoiceEnvError",
]


def __getattr__(name: str) -> Any:
    if name == "Observation":  # It is imported late, because the pipeline's workers do not need protobuf.
        from voiceenv.observation import Observation

        return Observation
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
