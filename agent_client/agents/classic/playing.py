"""The moves that several agents share in the classic game: the standard investigation, and a verdict's wording."""

from typing import Any

from agent_client.agents.base import verdict_action
from voiceenv.classic.actions import standard_steps
from voiceenv.classic.tasks import TASKS
from voiceenv.specs import TaskSpec


def standard_actions(spec: TaskSpec) -> list[dict[str, Any]]:
    """Return the actions of the standard investigation, without its verdict."""
    return [{"action_type": action_type} for action_type in standard_steps(TASKS[spec.name])]


def explained_verdict(p_fake: float, grounds: str) -> dict[str, Any]:
    """Return a verdict whose reasoning starts with `grounds` and ends with the conclusion that matches its label."""
    action = verdict_action(p_fake, "")
    return action | {"reasoning": f"{grounds} the voice is {'synthetic' if action['label'] else 'real'}."}
