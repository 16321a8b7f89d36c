"""What an agent is, and its place at one episode."""

from collections.abc import Mapping
from typing import Any

from agent_client.async_client import AsyncEpisode
from voiceenv.classic.actions import ACTION_TYPES, CLASSIFY
from voiceenv.errors import ActionError
from voiceenv.observation import Observation


class EpisodeRecorder:
    """Shows an agent the observations, takes its actions, and writes down both."""

    def __init__(self, episode: AsyncEpisode, keep_text: bool) -> None:
        self._episode, self._keep_text = episode, keep_text
        self.opening = self._text()
        self.steps: list[dict[str, Any]] = []
        self.tokens: dict[str, int] | None = None
        self.info: dict[str, Any] = {}  # Empty until the episode is over.

    @property
    def observation(self) -> Observation:
        return self._episode.observation

    @property
    def done(self) -> bool:
        return self._episode.done

    async def step(self, action: Mapping[str, Any], reply: str = "") -> None:
        """Take an action, or raise ActionError. `reply` is the model's text that it was read from."""
        try:
            _, reward, _, self.info = await self._episode.step(action)
        except ActionError as error:
            self.refuse(error, reply, action.get("action_type") if isinstance(action, Mapping) else None)
            raise
        taken = {"action_type": action["action_type"]}
        if taken["action_type"] == CLASSIFY:
            verdict = {"label": self.info["predicted_label"], "confidence": self.info["confidence"]}
            taken |= verdict | {"reasoning": action.get("reasoning") or ""}
        self._note(action=taken, reward=reward, reply=reply, observation="" if self.done else self._text())

    async def take(self, *action_types: str) -> None:
        for action_type in action_types:
            await self.step({"action_type": action_type})

    def refuse(self, error: ActionError, reply: str, action_type: object = None) -> None:
        """Write down a try that left the episode as it was."""
        known = isinstance(action_type, str) and action_type in ACTION_TYPES
        self._note(refused=action_type if known else "invalid", error=str(error), reply=reply)

    async def forfeit(self) -> None:
        _, reward, _, self.info = await self._episode.forfeit()
        self._note(forfeit=True, reward=reward)

    def spend(self, prompt: int, completion: int) -> None:
        spent = self.tokens or {"prompt": 0, "completion": 0}
        self.tokens = {"prompt": spent["prompt"] + prompt, "completion": spent["completion"] + completion}

    def _text(self) -> str:
        return self.observation.to_text() if self._keep_text else ""

    def _note(self, **fields: Any) -> None:
        self.steps.append({name: value for name, value in fields.items() if value != ""})
