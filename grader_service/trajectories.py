"""The checks on a trajectory that both games make."""

from collections.abc import Sequence

from voiceenv.errors import RequestError
from voiceenv.verdicts import CLASSIFY


def illegal_actions(cause: object, field: str = "actions") -> RequestError:
    return RequestError(f"the actions are no legal episode: {cause}", "INVALID_EPISODE", field)


def check_ending(actions: Sequence[str], has_verdict: bool) -> None:
    if (CLASSIFY in actions) != has_verdict:
        message = f'the actions must end with "{CLASSIFY}" when there is a verdict, and only then'
        raise RequestError(message, "INVALID_EPISODE", "actions" if has_verdict else "verdict")
