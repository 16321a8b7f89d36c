"""Start-up time on a million clips and segments, and memory over a million episodes with 10,000 under way.

usage: python benchmarks/footprint.py [--clips N] [--episodes N]
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from servers import services

from agent_client import VoiceAuthenticityEnv
from agent_client.load.running import Plan, run_load
from voiceenv.dataset.case_sets.synthetic import write_synthetic_case_set
from voiceenv.dataset.reading import STARTER
from voiceenv.dataset.synthetic import write_synthetic
from voiceenv.rpc import loops
from voiceenv.rpc.endpoints import Endpoint

UNDER_WAY = Plan("env", concurrency=40, batch=250, duration=5)


def start_up_seconds(data: object) -> tuple[float, float, float]:
    """From each service's command until the env service is ready, it has played a case, and the grader is ready."""
    with services(data, workers=2) as (env, grader), VoiceAuthenticityEnv("spliced_call", target=env.address) as client:
        client.reset(seed=0)
        client.forfeit()
        return env.ready_in, time.perf_counter() - env.started, grader.ready_in


async def main(clips: int, episodes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic(Path(folder), clips)
        write_synthetic_case_set(Path(folder), clips)
        print("| Dataset | Env ready, s | First case played, s | Grader ready, s |\n|---|--:|--:|--:|")
        for name, data in (("starter", STARTER), (f"{clips:,} clips and segments", folder)):
            times = [start_up_seconds(data) for _ in range(5)]
            medians = " | ".join(f"{statistics.median(column):.2f}" for column in zip(*times, strict=True))
            print(f"| {name} | {medians} |")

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
