"""A run: what was asked for, and what has come of it so far."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agent_client.evaluation.transcripts import FAILED, GradedEpisode, Key, Transcript, outcome


@dataclass(frozen=True)
class Settings:
    """All that the results depend on."""

    agents: dict[str, dict[str, Any]]  # Those asked for, each with its own settings.
    baselines: list[str]  # Played beside them.
    tasks: list[str]
    split: str
    first_seed: int
    episodes: int  # For each agent and task.
    dataset_fingerprint: str
    rules_version: int

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.episodes)

    @property
    def cells(self) -> list[tuple[str, str]]:
        """Each agent with each task, in the order of play."""
        return [(agent, task) for agent in (*self.agents, *self.baselines) for task in self.tasks]

    def episode_keys(self) -> Iterator[Key]:
        return ((agent, task, seed) for agent, task in self.cells for seed in self.seeds)


class Run:
    def __init__(self, settings: Settings, dataset: dict[str, Any]) -> None:
        self.settings, self.dataset = settings, dataset
        self.graded: dict[tuple[str, str], dict[int, GradedEpisode]] = defaultdict(dict)
        self.failed: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)  # The cause, by seed.
        self._clips: dict[str, dict[str, str]] = {}

    def add(self, record: Transcript) -> None:
        """An episode's first grade stands, and replaces any failure."""
        cell, seed = (record["agent"], record["task"]), record["seed"]
        if type(seed) is not int:
            raise ValueError("its seed is no integer")
        if seed in self.graded[cell]:
            return
        if record["status"] == FAILED:
            self.failed[cell][seed] = str(record["error"])
        else:
            self.graded[cell][seed] = outcome(record, self._clips)
            self.failed[cell].pop(seed, None)

    def outcomes(self, agent: str, task: str) -> list[GradedEpisode]:
        """In the order of their seeds, whatever order they finished in."""
        graded = self.graded[agent, task]
        return [graded[seed] for seed in sorted(graded)]

    def title(self, agent: str) -> str:
        model = self.settings.agents.get(agent, {}).get("model")
        return f"{agent} ({model})" if model else agent
