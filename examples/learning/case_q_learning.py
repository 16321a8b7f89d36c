"""A small network that learns the case game from rewards alone, by Q-learning.

    python examples/learning/case_q_learning.py --task spliced_call

It trains on the train split and never reads a label or anything else from `info`. It needs PyTorch.
"""

import argparse
import asyncio
import copy
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from agent_client import AsyncClient
from voiceenv import VoiceEnvError
from voiceenv.specs import TaskSpec

Array = NDArray[Any]

EPISODES = 10_240
PARALLEL_EPISODES = 256
UPDATES_PER_ROUND = 24  # After each round of parallel episodes.
BATCH = 256
WIDTH = 48
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
TARGET_STEP = 0.03  # How far the target network moves towards the trained one at each update.
READING_NOISE = 0.3  # Added in training, so that the network cannot recognise a train segment by its readings.
VERDICT = -1  # Any other action is the number of a (segment, tool) pair.


class Encoder:
    """Turns a case into a table with a row for each segment: its readings, which were taken, and the call's facts."""

    def __init__(self, spec: TaskSpec) -> None:
        if spec.case is None:
            raise SystemExit(f"error: {spec.name} is not a task of the case game")
        self.limits, self.tools = spec.case, list(spec.case.tools)
        self.shape = (spec.case.max_segments, 2 * len(self.tools) + len(spec.case.channels) + 3)

    def encode(self, case: Mapping[str, Any]) -> Array:
        table, tools = np.zeros(self.shape, np.float32), len(self.tools)
        for reading in case["readings"]:
            row, tool = reading["segment"] - 1, self.tools.index(reading["tool"])
            table[row, tool], table[row, tools + tool] = (reading["value"] or 0) / 3, 1
        table[:, 2 * tools + self.limits.channels.index(case["channel"])] = 1
        table[:, -3] = case["segments"] / 4 - 1.5
        table[:, -2] = len(case["readings"]) / self.limits.max_measurements
        table[: case["segments"], -1] = 1  # The other rows are padding.
        return table

    def action(self, number: int, p_fake: float) -> dict[str, Any]:
        if number == VERDICT:
            return {"action_type": "final_classify", "label": int(p_fake > 0.5), "confidence": max(p_fake, 1 - p_fake)}
        row, tool = divmod(number, len(self.tools))
        return {"action_type": "measure", "tool": self.tools[tool], "segment": row + 1}


class Network(nn.Module):
    """Treats all segments alike. It gives a probability of fake, and each measurement's advantage over stopping."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.tools = len(encoder.tools)
        self.segment = nn.Sequential(nn.Linear(encoder.shape[1], WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.call = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.SiLU())
        self.belief = nn.Linear(WIDTH, 1)
        self.context = nn.Linear(WIDTH + 2, WIDTH)
        self.advantage = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, self.tools))

    def forward(self, tables: Tensor) -> tuple[Tensor, Tensor]:
        present = tables[:, :, -1:]
        segments = self.segment(tables) * present
        call = self.call(torch.cat([segments.sum(1) / 4, segments.amax(1)], 1))
        p_fake = torch.sigmoid(self.belief(call))
        lean = 2 * p_fake.detach() - 1
        context = self.context(torch.cat([call, 2 * lean, 4 * lean**2 - 2], 1))
        hidden = nn.functional.silu(self.advantage[0](segments) + context[:, None])
        legal = (present > 0) & (tables[:, :, self.tools : 2 * self.tools] == 0) & (tables[:, :, -2:-1] < 1)
        return p_fake[:, 0], (0.2 * self.advantage[1](hidden)).masked_fill(~legal, -9).flatten(1)


def verdict_value(stated: Tensor, p_fake: Tensor) -> Tensor:
    """The reward to expect for stating one probability while believing another, by the rule in the task's prompt."""
    return 1 - 4 * ((stated - p_fake) ** 2 + p_fake * (1 - p_fake))


async def play(
    client: AsyncClient,
    spec: TaskSpec,
    network: Network,
    seeds: Sequence[int],
    split: str = "train",
    rng: np.random.Generator | None = None,
    exploration: float = 0.0,
) -> list[list[tuple[Array, int, float, float]]]:
    """Each episode's steps, as (table, action, stated probability, reward). With `rng` it explores."""
    encoder, fingerprint = Encoder(spec), spec.dataset_fingerprint
    resets = (client.reset(spec.name, seed=seed, split=split, fingerprint=fingerprint) for seed in seeds)
    episodes = await asyncio.gather(*resets)
    steps: list[list[tuple[Array, int, float, float]]] = [[] for _ in seeds]
    # An exploring episode leans towards measuring by its own amount, so that long investigations are tried too.
    eagerness = exploration * rng.exponential(0.1, len(seeds)) if rng else np.zeros(len(seeds))
    while playing := [number for number, episode in enumerate(episodes) if not episode.done]:
        tables = np.array([encoder.encode(episodes[number].observation.case or {}) for number in playing])
        with torch.no_grad():
            stated, advantages = (output.numpy() for output in network(torch.from_numpy(tables)))
        stops = advantages.max(1) + eagerness[playing] <= 0
        if rng:
            advantages = advantages + 0.03 * exploration * rng.gumbel(size=advantages.shape)
            stated = rng.choice([0.0, 1.0], len(playing))  # The reward of a sure verdict teaches the most.
        actions = np.where(stops, VERDICT, advantages.argmax(1)).tolist()
        moves = list(zip(playing, actions, stated.tolist(), strict=True))
        results = await asyncio.gather(*(episodes[n].step(encoder.action(action, p)) for n, action, p in moves))
        for table, (number, action, p), (_, reward, _, _) in zip(tables, moves, results, strict=True):
            steps[number].append((table, action, p, reward))
    return steps


class Replay:
    """The latest steps. The table after a measurement is the next entry."""

    def __init__(self, shape: tuple[int, int], size: int = 200_000) -> None:
        self.tables, self.facts, self.count = np.zeros((size, *shape), np.float32), np.zeros((size, 4), np.float32), 0

    def add(self, steps: Sequence[tuple[Array, int, float, float]]) -> None:
        # A verdict's reward does not depend on when it is given, so it is a lesson for every step of its episode.
        _, _, stated, verdict_reward = steps[-1]
        for table, action, _, reward in steps:
            place = self.count % len(self.tables)
            self.tables[place], self.facts[place] = table, (action, reward, stated, verdict_reward)
            self.count += 1

    def sample(self, tools: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        places = rng.integers(min(self.count, len(self.tables)), size=BATCH)
        before, after = self.tables[places], self.tables[(places + 1) % len(self.tables)]
        noise = READING_NOISE / 3 * rng.standard_normal((BATCH, before.shape[1], tools))
        for tables in (before, after):
            tables[:, :, :tools] += noise * tables[:, :, tools : 2 * tools]
        return tuple(map(torch.from_numpy, (before, after, *self.facts[places].T)))


def loss(network: Network, target: Network, batch: tuple[Tensor, ...]) -> Tensor:
    before, after, action, reward, stated, verdict_reward = batch
    p_fake, advantages = network(before)
    with torch.no_grad():
        (p_before, _), (p_after, advantages_after) = target(before), target(after)
        # The value of stopping is (2p - 1)^2. Its change has the mean of this, which is far less noisy.
        gain = 4 * (p_after - p_before) ** 2
        wanted = reward + gain + advantages_after.amax(1).clamp(min=0)
    measured = action != VERDICT
    taken = advantages.gather(1, action.long().clamp(min=0)[:, None])[:, 0]
    return ((verdict_value(stated, p_fake) - verdict_reward) ** 2).mean() / 4 + 4 * (
        measured * (taken - wanted) ** 2
    ).mean()


async def train(client: AsyncClient, spec: TaskSpec, episodes: int, seed: int) -> AsyncIterator[tuple[int, Network]]:
    """Yields the number of episodes played and the network to act with, after each round."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng, encoder = np.random.default_rng(seed), Encoder(spec)
    network, replay = Network(encoder), Replay(encoder.shape)
    target = copy.deepcopy(network)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    rounds = -(-episodes // PARALLEL_EPISODES)
    for done in range(rounds):
        left = 1 - done / rounds  # Exploration and the step size both fade.
        seeds = rng.integers(2**53, size=PARALLEL_EPISODES).tolist()
        for steps in await play(client, spec, target, seeds, rng=rng, exploration=0.3 + 0.7 * left):
            replay.add(steps)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * left
        for _ in range(UPDATES_PER_ROUND):
            optimizer.zero_grad()
            loss(network, target, replay.sample(len(encoder.tools), rng)).backward()
            optimizer.step()
            with torch.no_grad():
                for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
                    slow.lerp_(fast, TARGET_STEP)
        yield (done + 1) * PARALLEL_EPISODES, target


async def net_skills(client: AsyncClient, spec: TaskSpec, network: Network, split: str, episodes: int) -> Array:
    """The return of each of a split's first seeds, which is its net skill."""
    played = await play(client, spec, network, range(episodes), split)
    return np.array([sum(reward for *_, reward in steps) for steps in played])


async def run(args: argparse.Namespace) -> None:
    async with AsyncClient(args.target, data=args.data) as client:
        spec, due = await client.spec(args.task), 0
        async for played, network in train(client, spec, args.episodes, args.seed):
            if played >= min(due, args.episodes):
                due += args.episodes // 8
                net_skill = (await net_skills(client, spec, network, args.split, 2000)).mean()
                print(f"{played:7d} episodes: net skill {net_skill:+.3f} on {args.split}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="spliced_call")
    parser.add_argument("--episodes", type=int, default=EPISODES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--split", default="validation", help="the split to measure progress on")
    parser.add_argument("--data", help="a dataset folder with a case set (default: the bundled one)")
    parser.add_argument("--target", help="an env service, as HOST:PORT (default: in-process)")
    args = parser.parse_args()
    if args.episodes < 1 or args.seed < 0:
        parser.error("--episodes must be at least 1, and --seed at least 0")
    try:
        asyncio.run(run(args))
    except VoiceEnvError as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
