"""One coroutine for each episode, thousands at once."""

from collections.abc import Mapping
from typing import Any

from agent_client.batching import Batcher
from agent_client.commands import forfeit_command, reset_command, step_command
from agent_client.progress import Progress, StepResult
from agent_client.transports import StrPath, open_async_transport
from voiceenv.v1 import env_pb2 as pb


class AsyncEpisode(Progress):
    """An episode under way, from `AsyncClient.reset`. After an error it is as it was."""

    def __init__(self, batcher: Batcher, start: pb.Transition, include_clip: bool) -> None:
        super().__init__(start)
        self._batcher, self._include_clip = batcher, include_clip

    async def step(self, action: Mapping[str, Any]) -> StepResult:
        """Returns (observation, reward, done, info)."""
        return self._advance(await self._batcher.submit(step_command(self._token, action, self._include_clip)))

    async def forfeit(self) -> StepResult:
        """End the episode with no verdict."""
        return self._advance(await self._batcher.submit(forfeit_command(self._token, self._include_clip)))


class AsyncClient:
    """Plays any number of episodes at once, packing their commands into batches by itself.

    The arguments are those of VoiceAuthenticityEnv. Use it with `async with`, in one event loop.
    """

    def __init__(
        self,
        target: str | None = None,
        *,
        data: StrPath | None = None,
        token: str | None = None,
        ca_file: StrPath | None = None,
        timeout: float | None = None,
    ) -> None:
        self._batcher = Batcher(open_async_transport(target, data, token, ca_file), timeout)

    async def reset(
        self,
        task_name: str,
        *,
        seed: int | None = None,
        split: str = "train",
        reward: str = "shaped",
        fingerprint: str | None = None,
        include_clip: bool = False,
    ) -> AsyncEpisode:
        """Start an episode. `include_clip` adds the clip's row of the dataset to the last `info`, as "clip"."""
        start = await self._batcher.submit(reset_command(task_name, seed, split, reward, fingerprint))
        return AsyncEpisode(self._batcher, start, include_clip)

    async def describe(self, *, fingerprint: str | None = None) -> pb.DescribeResponse:
        """The tasks, the actions, the prompt, the limits and the dataset."""
        return await self._batcher.describe(pb.DescribeRequest(dataset_fingerprint=fingerprint))

    async def close(self) -> None:
        await self._batcher.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
