"""Runs the classic reference agents for the dashboard. These routes are not a public interface."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agent_client.async_client import AsyncClient
from voiceenv.errors import RequestError, unknown
from voiceenv.games import CLASSIC
from voiceenv.specs import TaskSpec
from voiceenv_gateway.documents import JsonObject
from voiceenv_gateway.json_env import JsonEnv
from voiceenv_gateway.responses import json_response
from voiceenv_gateway.upstream import Upstream, own_token

if TYPE_CHECKING:  # The agents load NumPy, so they are imported only when the dashboard asks for one.
    from agent_client.agents.base import Agent
    from agent_client.agents.recorder import EpisodeRecorder

T = TypeVar("T")

MAX_EPISODES = 300  # For one agent's results on one task.
_KEPT = 96  # The cache has room for every task's fitted agents and results, on four versions of the dataset.


class ReferenceAgents:
    """Fits each agent when it is first asked for, and caches the fits and their results."""

    def __init__(self, env: JsonEnv, upstream: Upstream) -> None:
        self._env, self._upstream = env, upstream
        target = upstream.endpoint
        ca_file = target.ca_file if target.target.startswith("grpcs://") else None
        # The agents have a client of their own, so that players never queue behind the episodes of a fit.
        self._client = AsyncClient(target.target, token=target.token, ca_file=ca_file)
        self._jobs: dict[Hashable, asyncio.Task[Any]] = {}

    def routes(self) -> list[Route]:
        return [Route("/web/agent/actions", self._actions), Route("/web/agent/results", self._results)]

    async def _actions(self, request: Request) -> Response:
        """Return what an agent does in one episode, for the page to replay."""
        reset = dict(request.query_params)
        name = reset.pop("agent", "")
        start = await self._env.reset(reset)
        setup = start.transition.setup
        spec = await self._spec(start.observation.task_name, setup.dataset_fingerprint)
        with own_token():
            recorder = await self._play(await self._fitted(name, spec), spec, setup.split, setup.seed)
        return json_response({"actions": [step["action"] for step in recorder.steps]})

    async def _results(self, request: Request) -> Response:
        """Return the mean results of each reference agent on one task."""
        spec = await self._spec(request.query_params.get("task_name", ""))
        with own_token():
            return json_response(await self._once(spec, lambda: self._evaluate(spec)))

    async def _spec(self, task_name: str, fingerprint: str = "") -> TaskSpec:
        """Return a classic task's spec. It is asked for with the visitor's token, so that a wrong one is rejected."""
        described = await self._upstream.describe(fingerprint=fingerprint)
        specs = {spec.name: spec for spec in described.task_specs if spec.game == CLASSIC}
        if task_name not in specs:
            raise RequestError(unknown("task", task_name, specs), field="task_name")
        return TaskSpec.from_message(specs[task_name])

    async def _evaluate(self, spec: TaskSpec) -> JsonObject:
        split = "test" if "test" in spec.splits else "train"
        seeds, agents = range(min(spec.splits.get(split, 0), MAX_EPISODES) or 1), {}
        for name in _catalogue():
            agent = await self._fitted(name, spec)
            recorders = await asyncio.gather(*(self._play(agent, spec, split, seed) for seed in seeds))
            agents[name] = _means([recorder.info for recorder in recorders])
        return {"split": split, "episodes": len(seeds), "agents": agents}

    async def _fitted(self, name: str, spec: TaskSpec) -> "Agent":
        if name not in _catalogue():
            raise RequestError(unknown("agent", name, _catalogue()), field="agent")

        async def fit() -> "Agent":
            agent = _catalogue()[name]()
            await agent.prepare(spec, self._client)
            return agent

        return await self._once((name, spec), fit)

    async def _play(self, agent: "Agent", spec: TaskSpec, split: str, seed: int) -> "EpisodeRecorder":
        from agent_client.agents.recorder import EpisodeRecorder

        episode = await self._client.reset(spec.name, seed=seed, split=split, fingerprint=spec.dataset_fingerprint)
        await agent.play(recorder := EpisodeRecorder(episode, spec, keep_text=False))
        return recorder

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Run `work` once for all visitors. It goes on if a visitor leaves, and is run again only if it failed."""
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
    from agent_client.agents.catalogue import reference_agents

    return reference_agents(CLASSIC)


def _means(infos: list[JsonObject]) -> JsonObject:
    return {
        "skill": fmean(info["skill"] for info in infos),
        "score": fmean(info["score"] for info in infos),
        "accuracy": fmean(info["correct"] for info in infos),
        "components": {
            name: fmean(info["grader_breakdown"][name] for info in infos) for name in infos[0]["grader_breakdown"]
        },
    }
