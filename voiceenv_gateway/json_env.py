"""Resets and steps as JSON documents. Plain HTTP, WebSocket and MCP all play through these."""

import re
from typing import Any

from agent_client.commands import reset_command
from agent_client.replies import step_info
from voiceenv.errors import RequestError
from voiceenv.observation import plain
from voiceenv_gateway.documents import JsonObject, check_fields, flag
from voiceenv_gateway.episodes import Episode
from voiceenv_gateway.upstream import Upstream

RESET_FIELDS = ("task_name", "seed", "split", "reward_mode", "dataset_fingerprint", "include_text", "episode_id")
_STEP_OPTIONS = ("episode", "forfeit", "include_text", "include_clip", "timeout_s", "request_id")  # Two are OpenEnv's.


class JsonEnv:
    def __init__(self, upstream: Upstream, default_task: str) -> None:
        self._upstream, self._default_task = upstream, default_task

    async def reset(self, request: JsonObject) -> Episode:
        check_fields(request, RESET_FIELDS, "a reset")
        task_name = request.get("task_name")
        command = reset_command(
            self._default_task if task_name is None else task_name,
            _seed(request.get("seed")),
            request.get("split", ""),
            request.get("reward_mode", ""),
            request.get("dataset_fingerprint"),
        )
        return Episode(await self._upstream.submit(command))

    async def step(self, episode: Episode, request: JsonObject) -> Episode:
        command = episode.command(_action(request), flag(request, "include_clip"))
        return episode.after(await self._upstream.submit(command))


def reply(episode: Episode, include_text: bool) -> JsonObject:
    """What a reset or a step answers."""
    transition = episode.transition
    info = step_info(transition)
    if transition.HasField("setup"):
        info = plain(transition.setup) | {"seed": str(episode.seed)}  # JavaScript's numbers would round it.
    document = {
        "observation": episode.observation.to_dict(),
        "reward": transition.reward,
        "done": transition.done,
        "info": info,
        "reward_parts": {part.reason: part.amount for part in transition.reward_parts},
        "episode": episode.to_token(),
    }
    if include_text:
        document["text"] = episode.observation.to_text()
    return document


def _seed(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,30}", value) else value


def _action(request: JsonObject) -> Any:
    """The action of a step, whether its fields stand at the top or under "action". None for a forfeit."""
    if "action" in request:
        check_fields(request, ("action", *_STEP_OPTIONS), 'a step that has "action"')
        action = {} if request["action"] is None else request["action"]
    else:
        action = {name: value for name, value in request.items() if name not in _STEP_OPTIONS}
    if isinstance(action, dict):  # Each of OpenEnv's typed actions has "metadata".
        action = {name: value for name, value in action.items() if name != "metadata"}
    if not flag(request, "forfeit"):
        return action
    if action:
        raise RequestError("a step has an action or a forfeit, not both", field="forfeit")
    return None
