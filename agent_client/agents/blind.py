"""The agent that goes through the motions. What it earns takes no ability to detect anything."""

from agent_client.agents.seat import Agent, Seat, verdict
from voiceenv.classic.actions import standard_steps
from voiceenv.classic.tasks import TASKS


class Blind(Agent):
    name, reference = "blind", True

    async def play(self, seat: Seat) -> None:
        await seat.take(*standard_steps(TASKS[seat.observation.task_name]))
        await seat.step(
            verdict(0.5, "I requested jitter and the spectral features, and ignored them. My guess is that")
        )
