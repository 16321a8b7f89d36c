"""The reference agent that ignores the evidence."""

from agent_client.agents.base import Agent
from agent_client.agents.classic.playing import explained_verdict, standard_actions
from agent_client.agents.recorder import EpisodeRecorder


class Blind(Agent):
    """Takes the standard steps and states 0.5. Its score is what can be earned with no ability to detect anything."""

    name, reference = "blind", True

    async def play(self, recorder: EpisodeRecorder) -> None:
        for action in standard_actions(recorder.spec):
            await recorder.step(action)
        grounds = "I requested jitter and the spectral features, and ignored them. My guess is that"
        await recorder.step(explained_verdict(0.5, grounds))
