"""The agent that goes through the motions. What it earns takes no ability to detect anything."""

from agent_client.agents.base import Agent, verdict
from agent_client.agents.recorder import EpisodeRecorder
from voiceenv.classic.actions import standard_steps
from voiceenv.classic.tasks import TASKS


class Blind(Agent):
    name, reference = "blind", True

    async def play(self, recorder: EpisodeRecorder) -> None:
        await recorder.take(*standard_steps(TASKS[recorder.observation.task_name]))
        await recorder.step(
            verdict(0.5, "I requested jitter and the spectral features, and ignored them. My guess is that")
        )
