"""Steps per server CPU-second, beside OpenEnv's WebSocket server running the same core.

Every row plays whole episodes of one game's tasks in turn, with new seeds, full observations and varied reasoning.
Resets are paid for but not counted as steps. Rounds alternate the rows, and medians are reported.

usage: python benchmarks/throughput.py [--seconds S] [--rounds N] [--game classic|cases]
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from itertools import count, cycle
from pathlib import Path
from time import perf_counter
from typing import Any

from servers import Server, services
from websockets.asyncio.client import ClientConnection, connect

from agent_client import AsyncClient, VoiceAuthenticityEnv
from agent_client.load.running import CLASSIC_SPECS, Latencies, Plan, run_load
from agent_client.load.scenarios import scenario_of
from agent_client.load.verdicts import varied_verdicts
from voiceenv.dataset.case_sets.synthetic import write_synthetic_case_set
from voiceenv.dataset.reading import STARTER
from voiceenv.dataset.synthetic import write_synthetic
from voiceenv.rpc import loops
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.specs import TaskSpec
from voiceenv.verdicts import CLASSIFY

OPEN_SOCKETS: dict[str, list[ClientConnection]] = {}
Measure = dict[str, Any]


class Workload:
    """An endless series of episodes of some tasks, the same for every row."""

    def __init__(self, specs: Sequence[TaskSpec]) -> None:
        self.specs = specs
        self._episodes = zip(cycle(map(scenario_of, specs)), count(), cycle(varied_verdicts()))

    def next_episode(self) -> tuple[str, int, list[dict[str, Any]]]:
        scenario, seed, verdict = next(self._episodes)
        return scenario.task_name, seed, [*scenario.actions, {"action_type": CLASSIFY, **verdict._asdict()}]


async def at_once(players: int, seconds: float, player: Callable[[float, Latencies], Awaitable[None]]) -> Measure:
    latencies, start = Latencies(), perf_counter()
    await asyncio.gather(*(player(start + seconds, latencies) for _ in range(players)))
    steps = len(latencies)
    return {"count": steps, "throughput": steps / (perf_counter() - start), "p99_ms": latencies.milliseconds(99)}


async def peer_sockets(address: str, workload: Workload, seconds: float, sockets: int) -> Measure:
    # They are opened in the warm-up and kept, so that the peer is not charged for setting up its sessions.
    idle = OPEN_SOCKETS.setdefault(address, [])
    while len(idle) < sockets:
        idle.append(await connect(f"ws://{address}/ws", compression=None, proxy=None))
    unused = iter(idle)

    async def player(end: float, latencies: Latencies) -> None:
        socket = next(unused)
        while perf_counter() < end:
            task, seed, actions = workload.next_episode()
            await socket.send(json.dumps({"type": "reset", "data": {"task_name": task, "seed": seed}}))
            await socket.recv()
            for action in actions:
                since = perf_counter()
                await socket.send(json.dumps({"type": "step", "data": action}))
                reply = await socket.recv()
                latencies.add(perf_counter() - since)
            assert json.loads(reply)["data"]["done"], reply

    return await at_once(sockets, seconds, player)


async def coroutines(address: str, workload: Workload, seconds: float, episodes: int) -> Measure:
    async def player(end: float, latencies: Latencies) -> None:
        while perf_counter() < end:
            task, seed, actions = workload.next_episode()
            episode = await client.reset(task, seed=seed)
            for action in actions:
                since = perf_counter()
                await episode.step(action)
                latencies.add(perf_counter() - since)
            assert episode.done

    async with AsyncClient(address) as client:
        return await at_once(episodes, seconds, player)


async def streams(address: str, workload: Workload, seconds: float, concurrency: int, batch: int) -> Measure:
    report = await run_load(Endpoint(address), Plan("env", concurrency, batch, seconds, tasks=workload.specs))
    assert not report["errors"] and not report["wrong_answers"], report
    return report


async def compare(data: Path, workload: Workload, seconds: float, rounds: int) -> None:
    peer = Server(Path(__file__).with_name("openenv_peer.py"), data)
    try:
        with services(data) as ours:
            rows: dict[str, tuple[Any, ...]] = {
                "OpenEnv WebSocket, 64 sockets": ((peer,), peer_sockets, 64),
                "Play, 1 command a message, 64 streams": (ours, streams, 64, 1),
                "Play, 64 a message, 4 streams": (ours, streams, 4, 64),
                "Play, 256 a message, 4 streams": (ours, streams, 4, 256),
                "AsyncClient, 1,000 coroutines": (ours, coroutines, 1000),
                "OpenEnv WebSocket, 1 socket": ((peer,), peer_sockets, 1),
                "AsyncClient, 1 coroutine": (ours, coroutines, 1),
            }
            measures: dict[str, list[Measure]] = {name: [] for name in rows}
            for duration in (0.3, *[seconds] * rounds):  # The first round warms up.
                for name, (servers, drive, *shape) in rows.items():
                    before = sum(server.cpu_seconds() for server in servers)
                    measure = await drive(servers[0].address, workload, duration, *shape)
                    measure["per_cpu"] = measure["count"] / (sum(server.cpu_seconds() for server in servers) - before)
                    measure["memory"] = sum(server.megabytes() for server in servers)
                    measures[name].append(measure)
    finally:
        for socket in OPEN_SOCKETS.pop(peer.address, []):
            await socket.close()
        peer.stop()

    print("| | Steps per server CPU-second | Against the peer | Steps a second | p99, ms | Memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    peer_runs = next(iter(measures.values()))[1:]
    for name, (_, *runs) in measures.items():
        ratio = statistics.median(run["per_cpu"] / base["per_cpu"] for run, base in zip(runs, peer_runs, strict=True))
        rate, wall, p99, memory = (
            statistics.median(run[key] for run in runs) for key in ("per_cpu", "throughput", "p99_ms", "memory")
        )
        print(f"| {name} | {rate:,.0f} | {ratio:.1f}x | {wall:,.0f} | {p99:.1f} | {memory:.0f} |", flush=True)


async def main(seconds: float, rounds: int, game: str | None) -> None:
    if game != "cases":
        with tempfile.TemporaryDirectory() as folder:
            write_synthetic(Path(folder), 100_000)
            for title, data in (("100,000 clips", Path(folder)), ("The starter set", STARTER)):
                print(f"\nClassic: {title}\n")
                await compare(data, Workload(CLASSIC_SPECS), seconds, rounds)
    if game != "classic":
        with tempfile.TemporaryDirectory() as folder:
            write_synthetic(Path(folder))
            write_synthetic_case_set(Path(folder), 1_000_000)
            for title, data in (("A million segments", Path(folder)), ("The bundled case set", STARTER)):
                print(f"\nCases: {title}\n")
                specs = [VoiceAuthenticityEnv(name, data=data).spec() for name in ("whole_call", "spliced_call")]
                await compare(data, Workload(specs), seconds, rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--game", choices=["classic", "cases"])
    loops.run(main(**vars(parser.parse_args())))
