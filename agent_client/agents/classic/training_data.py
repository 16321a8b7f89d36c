"""Train episodes, played through the same API as any other, for the agents that are fitted."""

import asyncio
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_client.async_client import AsyncClient
from voiceenv.classic.actions import History
from voiceenv.classic.tasks import Task
from voiceenv.errors import DatasetError
from voiceenv.observation import Observation
from voiceenv.speakers import speaker_of
from voiceenv.v1 import env_pb2 as pb

MAX_TRAINING_EPISODES = 2000  # Episodes a task. A pass is shuffled, so its start is a fair sample.


@dataclass(frozen=True)
class TrainingSet:
    """One entry for each distinct clip. A pass repeats the smaller class, and repeats would pose as more evidence."""

    observations: list[list[Observation]]  # After each step.
    labels: NDArray[np.uint8]
    speakers: NDArray[np.intp]  # Numbered from 0. A clip with no speaker has a number to itself.


class TrainingDataCollector:
    def __init__(self, client: AsyncClient, dataset: pb.DatasetSummary) -> None:
        self._client, self._fingerprint = client, dataset.fingerprint
        self._pass = next((split.pass_length for split in dataset.splits if split.name == "train"), 0)

    async def collect(self, task: Task, steps: History) -> TrainingSet:
        """What `steps` show of train clips, and their labels."""
        if not self._pass:
            raise DatasetError("the dataset has no train split with both classes, so no agent can be fitted on it")
        seeds = range(min(self._pass, MAX_TRAINING_EPISODES))
        played = await asyncio.gather(*(self._play(task, steps, seed) for seed in seeds))
        observations, labels, speakers = zip(*dict(played).values(), strict=True)
        return TrainingSet(list(observations), np.array(labels, np.uint8), np.unique(speakers, return_inverse=True)[1])

    async def _play(self, task: Task, steps: History, seed: int) -> tuple[str, tuple[list[Observation], int, str]]:
        episode = await self._client.reset(task.name, seed=seed, fingerprint=self._fingerprint, include_clip=True)
        observations = [(await episode.step({"action_type": step}))[0] for step in steps]
        *_, info = await episode.forfeit()
        return info["sample_id"], (observations, info["true_label"], speaker_of(info["clip"], info["sample_id"]))
