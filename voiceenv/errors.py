"""Every error the project raises, and the stable reasons that travel over the wire."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class VoiceEnvError(Exception):
    """Base of every error. `reason` is a stable code, and `field` names the input at fault, if any."""

    default_reason = "INTERNAL"

    def __init__(self, message: str, reason: str = "", field: str = "") -> None:
        super().__init__(message)
        self.reason = reason or self.default_reason
        self.field = field

    @property
    def retryable(self) -> bool:
        """Whether the very same request may succeed later."""
        return isinstance(self, UnavailableError)


class ActionError(VoiceEnvError):
    """The policy's action was refused. The episode is as it was, and the policy may be shown the message."""

    default_reason = "INVALID_ACTION"


class RequestError(VoiceEnvError):
    """The harness made an invalid request, such as an unknown task, a bad seed or a damaged episode."""

    default_reason = "INVALID_REQUEST"


class UnavailableError(VoiceEnvError):
    """A service is down or overloaded. The episode is as it was."""

    default_reason = "UNAVAILABLE"


class DeadlineError(UnavailableError):
    """A call got no answer before its deadline."""


class DatasetError(VoiceEnvError):
    """A dataset, or what one is built from, is missing or unusable."""

    default_reason = "DATASET_UNUSABLE"


class SetupError(VoiceEnvError):
    """Something outside the game needs fixing: a setting, a token, a port, a missing extra."""

    default_reason = "BAD_SETUP"


# For each reason: the class that a client raises, and the name of the gRPC status code.
REASONS: dict[str, tuple[type[VoiceEnvError], str]] = {
    "INVALID_ACTION": (ActionError, "INVALID_ARGUMENT"),
    "VERDICT_TOO_EARLY": (ActionError, "INVALID_ARGUMENT"),
    "EPISODE_ENDED": (ActionError, "INVALID_ARGUMENT"),
    "INVALID_REQUEST": (RequestError, "INVALID_ARGUMENT"),
    "INVALID_EPISODE": (RequestError, "INVALID_ARGUMENT"),
    "MALFORMED_MESSAGE": (RequestError, "INVALID_ARGUMENT"),
    "BATCH_TOO_LARGE": (RequestError, "INVALID_ARGUMENT"),
    "RULES_VERSION_MISMATCH": (RequestError, "FAILED_PRECONDITION"),
    "DATASET_NOT_FOUND": (DatasetError, "FAILED_PRECONDITION"),
    "DATASET_UNUSABLE": (DatasetError, "FAILED_PRECONDITION"),
    "UNAVAILABLE": (UnavailableError, "UNAVAILABLE"),
    "DATASET_NOT_READY": (UnavailableError, "UNAVAILABLE"),
    "GRADER_UNAVAILABLE": (UnavailableError, "UNAVAILABLE"),
    "OVERLOADED": (UnavailableError, "RESOURCE_EXHAUSTED"),
    "REPLY_TOO_LARGE": (UnavailableError, "RESOURCE_EXHAUSTED"),
    "UNAUTHENTICATED": (SetupError, "UNAUTHENTICATED"),
    "BAD_SETUP": (SetupError, "FAILED_PRECONDITION"),
    "INTERNAL": (VoiceEnvError, "INTERNAL"),
}


def quoted(value: object, limit: int = 60) -> str:
    """Someone else's value, short and on one line, for use inside a message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge integer"  # repr raises an error for an integer of more than a few thousand digits.
    text = '"' + repr(value[: limit + 1])[1:-1] + '"' if isinstance(value, str) else " ".join(repr(value).split())
    return text if len(text) <= limit + 2 else text[:limit] + "..."


def unknown(what: str, value: object, allowed: Iterable[str]) -> str:
    """The message for a name that is not one of `allowed`."""
    import difflib

    names = list(allowed)
    choices = f"allowed: {', '.join(names)}"
    if value is None or (isinstance(value, str) and not value):
        return f"{what} is missing; {choices}"
    near = difflib.get_close_matches(value[:60], names, n=1, cutoff=0.5) if isinstance(value, str) else []
    return f"unknown {what} {quoted(value)}; " + (f'did you mean "{near[0]}"? ({choices})' if near else choices)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        command = f'pip install ".[{extra}]"'
        raise SetupError(f"{error.name} is not installed; in a clone of voiceenv, run: {command}") from error
