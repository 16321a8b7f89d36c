"""The base class of every agent that `voiceenv eval` can run."""

from typing import TYPE_CHECKING, Any

from agent_client.agents.recorder import EpisodeRecorder
from voiceenv.classic.actions import CLASSIFY
from voiceenv.classic.tasks import Task
from voiceenv.errors import VoiceEnvError

if TYPE_CHECKING:
    from agent_client.agents.classic.training_data import TrainingDataCollector


class AgentFailure(VoiceEnvError):
    """The episode could not be played, through no choice of the policy's. It is recorded and never scored."""


class Agent:
    """Plays any number of episodes at once, each as if it were the only one."""

    name: str
    reference = False  # Free, quick, and never failing.
    give_up_after = 0  # Failed episodes in a row that end the run. 0 is no limit.

    @property
    def title(self) -> str:
        """What a reader knows it as: for a language model, the model's name."""
        return self.name

    @property
    def settings(self) -> dict[str, Any]:
        """Whatever its results depend on, for a run's record. Never a secret."""
        return {}

    async def prepare(self, task: Task, collector: "TrainingDataCollector") -> None:
        """Called once, before the first episode of a task."""

    async def play(self, recorder: EpisodeRecorder) -> None:
        """Returning before the episode is over forfeits it."""
        raise NotImplementedError

    async def close(self) -> None:
        """Called once, after the last episode."""


def verdict(p_fake: float, grounds: str) -> dict[str, Any]:
    """The action that states a probability of fake."""
    p_fake = round(p_fake, 4)  # The last bits of a fit differ between processors.
    fake = p_fake > 0.5
    return {
        "action_type": CLASSIFY,
        "label": int(fake),
        "confidence": round(max(p_fake, 1 - p_fake), 4),
        "reasoning": f"{grounds} the voice is {'synthetic' if fake else 'real'}.",
    }
