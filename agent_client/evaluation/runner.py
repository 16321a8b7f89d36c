"""Plays the episodes that a run still lacks."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from agent_client.agents.base import Agent, AgentFailure
from agent_client.agents.recorder import EpisodeRecorder
from agent_client.async_client import AsyncClient
from agent_client.evaluation.run import Run, Settings
from agent_client.evaluation.transcripts import FAILED, Key, Transcript, transcript
from voiceenv.errors import DatasetError, RequestError, unknown
from voiceenv.limits import MAX_SEED
from voiceenv.specs import TaskSpec
from voiceenv.v1 import env_pb2 as pb

_REFERENCE_CONCURRENCY = 512  # Enough to keep both services busy.


def plan_run(
    game: pb.DescribeResponse,
    asked: Sequence[Agent],
    baselines: Sequence[Agent],
    tasks: Sequence[str],
    split_name: str,
    first_seed: int,
    episodes: int | None,
) -> Run:
    """A run with nothing played, pinned to the dataset version that the server has now. By default, of one pass."""
    dataset, splits = game.dataset, {split.name: split for split in game.dataset.splits}
    if split_name not in splits:
        raise RequestError(unknown("split", split_name, splits), field="split")
    split = splits[split_name]
    if not split.pass_length:
        raise DatasetError(f'the split "{split_name}" lacks real or fake clips, so it cannot be played', field="split")
    episodes = episodes or split.pass_length
    if first_seed + episodes - 1 > MAX_SEED:
        raise RequestError("the last seed would be above 2^63-1; lower --seed or --episodes", field="seed")
    settings = Settings(
        agents={agent.name: agent.settings for agent in asked},
        baselines=[agent.name for agent in baselines],
        tasks=list(tasks),
        split=split_name,
        first_seed=first_seed,
        episodes=episodes,
        dataset_fingerprint=dataset.fingerprint,
        rules_version=game.rules_version,
    )
    about: dict[str, Any] = {"name": dataset.name, "description": dataset.description}
    return Run(settings, about | {name: getattr(split, name) for name in ("real_clips", "fake_clips", "pass_length")})


class Runner:
    """`on_episode` is told of each episode as it ends, before the next can."""

    def __init__(
        self,
        client: AsyncClient,
        dataset: pb.DatasetSummary,
        run: Run,
        on_episode: Callable[[Transcript], None],
        concurrency: int,
        *,
        keep_text: bool,
    ) -> None:
        self._client, self._run = client, run
        self._specs: dict[str, TaskSpec] = {}
        self._on_episode, self._concurrency, self._keep_text = on_episode, concurrency, keep_text
        self._failures_in_a_row = 0

    async def play(self, agent: Agent) -> bool:
        """Returns False if it gave up on an agent whose episodes all fail."""
        run, self._failures_in_a_row = self._run, 0
        for task in run.settings.tasks:
            if len(run.graded[agent.name, task]) < run.settings.episodes:
                self._specs[task] = await self._client.spec(task, fingerprint=run.settings.dataset_fingerprint)
                await agent.prepare(self._specs[task], self._client)
        keys = self._missing(agent.name)
        count = _REFERENCE_CONCURRENCY if agent.reference else self._concurrency
        workers = [asyncio.create_task(self._work(agent, keys)) for _ in range(count)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return next(keys, None) is None

    def _missing(self, agent: str) -> Iterator[Key]:
        """Those that failed before come last, so that some which always fail cannot keep the rest from their turn."""
        run = self._run
        again = [(agent, task, seed) for task in run.settings.tasks for seed in sorted(run.failed[agent, task])]
        for task in run.settings.tasks:
            graded, failed = run.graded[agent, task], run.failed[agent, task]
            yield from ((agent, task, seed) for seed in run.settings.seeds if seed not in graded and seed not in failed)
        yield from again

    async def _work(self, agent: Agent, keys: Iterator[Key]) -> None:
        while not 0 < agent.give_up_after <= self._failures_in_a_row and (key := next(keys, None)):
            record = await self._episode(agent, key)
            self._failures_in_a_row = self._failures_in_a_row + 1 if record["status"] == FAILED else 0
            self._run.add(record)
            self._on_episode(record)

    async def _episode(self, agent: Agent, key: Key) -> Transcript:
        settings = self._run.settings
        episode = await self._client.reset(
            key[1], seed=key[2], split=settings.split, fingerprint=settings.dataset_fingerprint, include_clip=True
        )
        seat = EpisodeRecorder(episode, self._specs[key[1]], self._keep_text)
        try:
            await agent.play(seat)
        except AgentFailure as failure:
            return transcript(key, seat, str(failure))
        if not seat.done:
            await seat.forfeit()
        if seat.info["rules_version"] != settings.rules_version:
            message = f"the server's rules changed from version {settings.rules_version} during the run"
            raise RequestError(message, "RULES_VERSION_MISMATCH", "rules_version")
        return transcript(key, seat, None)
