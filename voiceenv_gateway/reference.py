"""Fields the reference agents for the dashboard. Its routes are the dashboard's own, and no public interface."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agent_client.async_client import AsyncClient
from voiceenv.classic.tasks import Components, Task, task_named
from voiceenv.errors import RequestError, unknown
from voiceenv.v1 import env_pb2 as pb
from voiceenv_gateway.documents import JsonObject
from voiceenv_gateway.json_env import JsonEnv
from voiceenv_gateway.responses import json_response
from voiceenv_gateway.upstream import Upstream, own_token

if TYPE_CHECKING:  # They load NumPy, which a gateway that nobody watches can do without.
    from agent_client.agents.base import Agent
    from agent_client.agents.recorder import EpisodeRecorder

T = TypeVar("T")

MAX_EPISODES = 300  # For one agent's results on one task.
_KEPT = 96  # Fitted agents and results: every task's, on four versions of the dataset.


class ReferenceAgents:
    def __init__(self, env: JsonEnv, upstream: Upstream) -> None:
        self._env, self._upstream = env, upstream
        target = upstream.endpoint
        ca_file = target.ca_file if target.target.startswith("grpcs://") else None
        # A client of its own, so that players never queue behind the episodes of a fit.
        self._client = AsyncClient(target.target, token=target.token, ca_file=ca_file)
        self._jobs: dict[Hashable, asyncio.Task[Any]] = {}

    def routes(self) -> list[Route]:
        return [Route("/web/agent/actions", self._actions), Route("/web/agent/results", self._results)]

    async def _actions(self, request: Request) -> Response:
        """What an agent does in one episode, for the page to replay."""
        reset = dict(request.query_params)
        name = reset.pop("agent", "")
        start = await self._env.reset(reset)
        task, setup = task_named(start.observation.task_name), start.transition.setup
        dataset = (await self._upstream.describe(fingerprint=setup.dataset_fingerprint)).dataset
        with own_token():
            seat = await self._play(await self._fitted(name, task, dataset), task, dataset, setup.split, setup.seed)
        return json_response({"actions": [step["action"] for step in seat.steps]})

    async def _results(self, request: Request) -> Response:
        task = task_named(request.query_params.get("task_name"))
        dataset = (await self._upstream.describe()).dataset
        with own_token():
            return json_response(await self._once((task, dataset.fingerprint), lambda: self._measure(task, dataset)))

    async def _measure(self, task: Task, dataset: pb.DatasetSummary) -> JsonObject:
        passes = {split.name: split.pass_length for split in dataset.splits}
        split = "test" if passes.get("test") else "train"
        seeds, agents = range(min(passes.get(split, 0), MAX_EPISODES) or 1), {}
        for name in _catalogue():
            agent = await self._fitted(name, task, dataset)
            seats = await asyncio.gather(*(self._play(agent, task, dataset, split, seed) for seed in seeds))
            agents[name] = _means([seat.info for seat in seats])
        return {"split": split, "episodes": len(seeds), "agents": agents}

    async def _fitted(self, name: str, task: Task, dataset: pb.DatasetSummary) -> "Agent":
        from agent_client.agents.classic.training_data import TrainingDataCollector

        if name not in _catalogue():
            raise RequestError(unknown("agent", name, _catalogue()), field="agent")

        async def fit() -> "Agent":
            agent = _catalogue()[name]()
            await agent.prepare(task, TrainingDataCollector(self._client, dataset))
            return agent

        return await self._once((name, task, dataset.fingerprint), fit)

    async def _play(
        self, agent: "Agent", task: Task, dataset: pb.DatasetSummary, split: str, seed: int
    ) -> "EpisodeRecorder":
        from agent_client.agents.recorder import EpisodeRecorder

        episode = await self._client.reset(task.name, seed=seed, split=split, fingerprint=dataset.fingerprint)
        await agent.play(seat := EpisodeRecorder(episode, keep_text=False))
        return seat

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Every visitor shares one job, which outlives a visitor who leaves. One that failed is run again."""
        job = self._jobs.pop(key, None)
        if job is None or (job.done() and job.exception()):
            job = asyncio.create_task(work())
        self._jobs[key] = job
        if len(self._jobs) > _KEPT:
            del self._jobs[next(iter(self._jobs))]
        result: T = await asyncio.shield(job)
        return result

    async def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)
        await self._client.close()


def _catalogue() -> dict[str, type["Agent"]]:
    from agent_client.agents.catalogue import REFERENCE

    return dict(REFERENCE)


def _means(infos: list[JsonObject]) -> JsonObject:
    return {
        "skill": fmean(info["skill"] for info in infos),
        "score": fmean(info["score"] for info in infos),
        "accuracy": fmean(info["correct"] for info in infos),
        "components": {name: fmean(info["grader_breakdown"][name] for info in infos) for name in Components._fields},
    }
