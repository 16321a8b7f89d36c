"""The reward modes. Each game defines what they pay, and a different reward is always a new mode."""

from voiceenv.errors import RequestError, unknown

SHAPED, SKILL = "shaped", "skill"
REWARD_MODES = (SHAPED, SKILL)


def reward_mode(name: str) -> str:
    """Check a request's reward mode. An empty name means the default."""
    if name and name not in REWARD_MODES:
        raise RequestError(unknown("reward mode", name, REWARD_MODES), field="reward_mode")
    return name or SHAPED
