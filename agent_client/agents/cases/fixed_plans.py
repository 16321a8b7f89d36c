"""Searches for the best plan that ignores what it sees."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from agent_client.agents.cases.beliefs import CallModel
from agent_client.agents.cases.practice import PracticeCalls
from voiceenv.cases.posterior import Floats
from voiceenv.cases.tasks import MAX_MEASUREMENTS

# The numbers of the tools to run on each segment. The segments are in a random order, so a plan is kept sorted.
Plan = tuple[tuple[int, ...], ...]


def _sorted(plan: Plan) -> Plan:
    return tuple(sorted((tuple(sorted(tools)) for tools in plan), key=lambda tools: (-len(tools), tools)))


class PlanSearch:
    """Scores plans for one channel and length on the same practice calls, and climbs to the best."""

    def __init__(self, model: CallModel, calls: PracticeCalls, prices: Floats) -> None:
        self._model, self._calls, self._prices = model, calls, prices.tolist()
        self._length = calls.readings.shape[1]
        self._skills: dict[Plan, float] = {}

    def price(self, plan: Plan) -> float:
        return float(sum(self._prices[tool] for tools in plan for tool in tools))

    def skill(self, plan: Plan) -> float:
        if plan not in self._skills:
            measured = np.zeros(self._calls.readings.shape[1:], bool)
            for segment, tools in enumerate(plan):
                measured[segment, tools] = True
            self._skills[plan] = self._calls.skill(self._model.p_fake_given(self._calls.readings, measured))
        return self._skills[plan]

    def best(self, price_weight: float = 1.0) -> Plan:
        """The plan with the most skill less `price_weight` times its price."""

        def value(plan: Plan) -> float:
            return round(self.skill(plan) - price_weight * self.price(plan), 5)

        def climb(plan: Plan) -> Plan:
            while value(better := max(self._neighbours(plan), key=value)) > value(plan):
                plan = better
            return plan

        # In a spliced call a tool may pay only when it is run on every segment, so the climb also starts from there.
        nothing: Plan = ((),) * self._length
        starts = [nothing, *sorted(self._uniform_plans(), key=value, reverse=True)[:2]]
        return max(map(climb, starts), key=value)

    def _uniform_plans(self) -> Iterator[Plan]:
        """One tool, or two, on every segment."""
        for size in (1, 2):
            for tools in combinations(range(len(self._prices)), size):
                yield (tools,) * self._length

    def _neighbours(self, plan: Plan) -> Iterator[Plan]:
        """The plans that add, drop or replace one tool, on one segment or on all segments that are treated alike."""
        for tools in dict.fromkeys(plan):
            alike = [segment for segment, others in enumerate(plan) if others == tools]
            unused = [tool for tool in range(len(self._prices)) if tool not in tools]
            for dropped, added in product([None, *tools], [None, *unused]):
                changed = tuple(tool for tool in (*tools, added) if tool not in (dropped, None))
                for segments in (alike[:1], alike):
                    candidate = tuple(changed if segment in segments else plan[segment] for segment in range(len(plan)))
                    if sum(map(len, candidate)) <= MAX_MEASUREMENTS:
                        yield _sorted(candidate)
