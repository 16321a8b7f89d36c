"""Start-up time and memory: on a million clips, with 10,000 episodes under way, and over a million episodes.

usage: python benchmarks/footprint.py [--clips N] [--episodes N]
"""

import argparse
import asyncio
import statistics
import tempfile
from pathlib import Path

from servers import services

from agent_client.load.running import Plan, run_load
from voiceenv.dataset.reading import STARTER
from voiceenv.dataset.synthetic import write_synthetic
from voiceenv.rpc import loops
from voiceenv.rpc.endpoints import Endpoint

UNDER_WAY = Plan("env", concurrency=40, batch=250, duration=5)


async def main(clips: int, episodes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic(Path(folder), clips)
        print("| Dataset | Env ready, s | Grader ready, s |\n|---|--:|--:|")
        for name, data in (("starter", STARTER), (f"{clips:,} clips", folder)):
            times = []
            for _ in range(5):
                with services(data, workers=2) as servers:
                    times.append([server.ready_in for server in servers])
            print(
                f"| {name} | "
                + " | ".join(f"{statistics.median(ready):.2f}" for ready in zip(*times, strict=True))
                + " |"
            )

        print("\n| Workers | Episodes played, 10,000 at a time | Env, peak MB | Grader, peak MB |\n|--:|--:|--:|--:|")
        for workers in (1, 2):
            with services(folder, workers) as (env, grader):
                played = 0
                for milestone in (episodes // 10, episodes // 2, episodes):
                    samples = []
                    while played < milestone:
                        load = asyncio.create_task(run_load(Endpoint(env.address), UNDER_WAY))
                        while not (await asyncio.wait([load], timeout=1))[0]:
                            samples.append((env.megabytes(), grader.megabytes()))
                        report = load.result()
                        assert not report["errors"] and not report["wrong_answers"], report
                        played += report["episodes"]
                    peaks = " | ".join(f"{max(column):.0f}" for column in zip(*samples, strict=True))
                    print(f"| {workers} | {played:,} | {peaks} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=1_000_000)
    parser.add_argument("--episodes", type=int, default=1_000_000)
    loops.run(main(**vars(parser.parse_args())))
