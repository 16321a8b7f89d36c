"""Shorthand for actions."""

from voiceenv import ACTION_TYPES

T, S, C, A, V = ACTION_TYPES
STANDARD = (T, S, C, A)


def act(action_type):
    return {"action_type": action_type}


def verdict(label=1, confidence=0.75, reasoning=None):
    """By default its reasoning agrees with the label and cites temporal evidence."""
    if reasoning is None:
        reasoning = f"Given the jitter, this voice is {('real', 'fake')[label == 1]}."
    return {"action_type": V, "label": label, "confidence": confidence, "reasoning": reasoning}


def play(player, actions):
    """The result of each action, which may be a bare action type."""
    return [player.step(act(action) if isinstance(action, str) else action) for action in actions]


def measure(tool, segment):
    return {"action_type": "measure", "tool": tool, "segment": segment}
