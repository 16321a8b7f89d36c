from agent_client.agents.base import Agent
from agent_client.evaluation.transcripts import forfeit_cause
from tests.agent_client.agents.playing import play


class Quitter(Agent):
    name = "quitter"

    async def play(self, recorder):
        pass


def test_an_agent_that_returns_at_once_forfeits_and_the_cause_is_told(data):
    _, [record] = play(Quitter(), data)
    assert (record["status"], record["skill"]) == ("forfeited", -1)
    assert forfeit_cause(record) == "it stopped without a verdict"
