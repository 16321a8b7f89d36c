"""Sends the messages of a load test, flat out or on a schedule, and times them. It never retries."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from time import perf_counter
from typing import Any

from agent_client.load.workers import EnvLoadWorker, GraderLoadWorker, Tally, episode_scripts, trajectory_scripts
from voiceenv.classic.tasks import TASKS, Task
from voiceenv.errors import VoiceEnvError
from voiceenv.rpc.channels import AsyncGrpcTransport
from voiceenv.rpc.endpoints import Endpoint

CALL_SECONDS = 10.0
_CONNECTIONS = 16  # A connection stays with one worker, so a few are needed to reach them all.
_SERVICES = {"env": "voiceenv.v1.EnvService", "grader": "voiceenv.v1.GraderService"}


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
    service: str  # "env" or "grader".
    concurrency: int
    batch: int
    duration: float
    rate: float | None = None  # Messages a second, over all streams.
    tasks: Sequence[Task] = tuple(TASKS.values())


async def run_load(endpoint: Endpoint, plan: Plan) -> dict[str, Any]:
    tally, latencies = Tally(), Latencies()
    lanes: list[EnvLoadWorker | GraderLoadWorker]
    if plan.service == "env":
        episodes = episode_scripts(plan.tasks)
        lanes = [EnvLoadWorker(plan.batch, episodes, tally) for _ in range(plan.concurrency)]
    else:
        trajectories = trajectory_scripts(plan.tasks)
        lanes = [GraderLoadWorker(plan.batch, trajectories, tally) for _ in range(plan.concurrency)]
    method = lanes[0].method
    transports = [AsyncGrpcTransport(endpoint, _SERVICES[plan.service], method) for _ in lanes[:_CONNECTIONS]]
    slots, sent = count(), 0

    async def drive(lane: EnvLoadWorker | GraderLoadWorker, transport: AsyncGrpcTransport) -> None:
        nonlocal sent
        while (now := perf_counter()) < end:
            # From the planned time, so that a stalled server is charged for the messages that it held up.
            planned = start + next(slots) / plan.rate if plan.rate else None
            if planned is not None and planned >= end:
                return await asyncio.sleep(end - now)
            while planned is not None and (early := planned - perf_counter()) > 0:
                await asyncio.sleep(early)
            request, sent = lane.request(), sent + 1
            since = planned or perf_counter()
            try:
                reply = await transport.call(method, request, CALL_SECONDS)
            except VoiceEnvError as error:
                latencies.add(perf_counter() - since)
                tally.errors[error.reason] += lane.size
                await asyncio.sleep(0.01)
            else:
                latencies.add(perf_counter() - since)
                lane.judge(reply)

    try:
        for transport in transports:  # Connects, and finds a wrong address or token before the clock starts.
            await transport.call(method, b"", CALL_SECONDS)
        start = perf_counter()
        end = start + plan.duration
        await asyncio.gather(*(drive(lane, transports[number % len(transports)]) for number, lane in enumerate(lanes)))
        seconds = perf_counter() - start
        unsent = max(0, math.ceil(plan.rate * plan.duration) - sent) if plan.rate else 0
        if plan.rate and unsent:  # They had waited this long when the run ended.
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
        "count": tally.items,
        "episodes": tally.episodes,
        "throughput": round(tally.items / seconds, 1),
        "p50_ms": latencies.milliseconds(50),
        "p99_ms": latencies.milliseconds(99),
        "errors": tally.errors.total(),
        "errors_by_reason": dict(tally.errors),
        "wrong_answers": tally.wrong,
    }
