"""A run and its results, in the form in which the report's sections look them up."""

from collections.abc import Sequence

from agent_client.evaluation.intervals import Estimate
from agent_client.evaluation.report.markup import Markup, element, joined
from agent_client.evaluation.report.plots import Series
from agent_client.evaluation.run import Run
from agent_client.evaluation.summary import Result

# These agents have the same colour in every report. The others take the remaining colours in turn.
_OWN_STYLES = {"blind": "blind", "learned": "learned", "planner": "learned"}
_OTHER_STYLES = 6


class ReportContents:
    """What every section of the report needs: the run, its results by agent and task, and each agent's colour."""

    def __init__(self, run: Run, results: Sequence[Result]) -> None:
        self.run, self.agents = run, run.settings.all_agents
        self.results = {(result["agent"], result["task"]): result for result in results}
        others = [agent for agent in self.agents if agent not in _OWN_STYLES]
        self.styles = _OWN_STYLES | {agent: f"s{place % _OTHER_STYLES}" for place, agent in enumerate(others)}

    def estimate(self, agent: str, task: str, metric: str) -> Estimate:
        result = self.results[agent, task]
        return Estimate(result[metric], *result["intervals"][metric] or ())

    def series(self, agent: str) -> Series:
        return Series(self.run.title(agent), self.styles[agent])

    def key(self, agent: str) -> Markup:
        """The agent's name after a dot in its colour."""
        return element("span", element("i", class_=self.styles[agent]), self.run.title(agent), class_="key")

    def legend(self) -> Markup:
        return joined(map(self.key, self.agents))
