"""Sends the messages of a load test, flat out or on a schedule, and times them. It never retries."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from time import perf_counter
from typing import Any

from agent_client.load.scenarios import built_in_spec
from agent_client.load.workers import Counts, EnvLoadWorker, GraderLoadWorker, episode_scripts, trajectory_scripts
from voiceenv.classic.tasks import TASK_NAMES
from voiceenv.errors import VoiceEnvError
from voiceenv.rpc.channels import AsyncGrpcTransport
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.rpc.service_names import ENV_SERVICE, GRADER_SERVICE
from voiceenv.specs import TaskSpec

CALL_SECONDS = 10.0
_CONNECTIONS = 16  # A connection stays with one server process, so a few are needed to reach them all.
_SERVICES = {"env": ENV_SERVICE, "grader": GRADER_SERVICE}
CLASSIC_SPECS = tuple(map(built_in_spec, TASK_NAMES))


class Latencies:
    """Percentiles to within 1%, in memory that does not grow with the run."""

    _BASE = 1.01

    def __init__(self) -> None:
        self._buckets: Counter[int] = Counter()

    def __len__(self) -> int:
        return self._buckets.total()

    def add(self, seconds: float, times: int = 1) -> None:
        self._buckets[math.ceil(math.log(max(seconds, 1e-6), self._BASE))] += times

    def milliseconds(self, percentile: float) -> float | None:
        left = math.ceil(len(self) * percentile / 100)
        for bucket in sorted(self._buckets):
            if (left := left - self._buckets[bucket]) <= 0:
                return round(1000 * self._BASE**bucket, 3)
        return None


@dataclass(frozen=True)
class Plan:
    """The shape of one load test."""

    service: str  # "env" or "grader".
    concurrency: int
    batch: int
    duration: float
    rate: float | None = None  # Messages a second, over all streams.
    tasks: Sequence[TaskSpec] = CLASSIC_SPECS


async def run_load(endpoint: Endpoint, plan: Plan) -> dict[str, Any]:
    counts, latencies = Counts(), Latencies()
    workers: list[EnvLoadWorker | GraderLoadWorker]
    if plan.service == "env":
        episodes = episode_scripts(plan.tasks)
        workers = [EnvLoadWorker(plan.batch, episodes, counts) for _ in range(plan.concurrency)]
    else:
        trajectories = trajectory_scripts(plan.tasks)
        workers = [GraderLoadWorker(plan.batch, trajectories, counts) for _ in range(plan.concurrency)]
    method = workers[0].method
    transports = [AsyncGrpcTransport(endpoint, _SERVICES[plan.service], method) for _ in workers[:_CONNECTIONS]]
    slots, sent = count(), 0

    async def drive(worker: EnvLoadWorker | GraderLoadWorker, transport: AsyncGrpcTransport) -> None:
        nonlocal sent
        while (now := perf_counter()) < end:
            # Latency counts from the planned time, so that a stalled server is charged for the messages it held up.
            planned = start + next(slots) / plan.rate if plan.rate else None
            if planned is not None and planned >= end:
                return await asyncio.sleep(end - now)
            while planned is not None and (early := planned - perf_counter()) > 0:
                await asyncio.sleep(early)
            request, sent = worker.request(), sent + 1
            since = planned or perf_counter()
            try:
                reply = await transport.call(method, request, CALL_SECONDS)
            except VoiceEnvError as error:
                latencies.add(perf_counter() - since)
                counts.errors[error.reason] += worker.size
                await asyncio.sleep(0.01)
            else:
                latencies.add(perf_counter() - since)
                worker.verify(reply)

    try:
        for transport in transports:  # Connects, and finds a wrong address or token before the clock starts.
            await transport.call(method, b"", CALL_SECONDS)
        start = perf_counter()
        end = start + plan.duration
        await asyncio.gather(
            *(drive(worker, transports[number % len(transports)]) for number, worker in enumerate(workers))
        )
        seconds = perf_counter() - start
        unsent = max(0, math.ceil(plan.rate * plan.duration) - sent) if plan.rate else 0
        if plan.rate and unsent:  # Each unsent message counts with the time that it had waited when the run ended.
            stride = math.ceil(unsent / 10_000)
            for slot in range(sent, sent + unsent, stride):
                latencies.add(seconds - slot / plan.rate, times=min(stride, sent + unsent - slot))
    finally:
        for transport in transports:
            await transport.close()
    return {
        "service": plan.service,
        "target": endpoint.target,
        "concurrency": plan.concurrency,
        "batch": plan.batch,
        "rate": plan.rate,
        "seconds": round(seconds, 3),
        "messages": sent,
        "unsent_messages": unsent,
        "unit": "steps" if plan.service == "env" else "trajectories",
        "count": counts.items,
        "episodes": counts.episodes,
        "throughput": round(counts.items / seconds, 1),
        "p50_ms": latencies.milliseconds(50),
        "p99_ms": latencies.milliseconds(99),
        "errors": counts.errors.total(),
        "errors_by_reason": dict(counts.errors),
        "wrong_answers": counts.wrong,
    }
