"""The reference policies. Each is a deterministic function from `observation.case` to the next action."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from agent_client.agents.cases.beliefs import CallModel, Outlook
from agent_client.agents.cases.explanation import explain
from agent_client.agents.cases.fixed_plans import PlanSearch
from agent_client.agents.cases.planning import Strategy, fit_strategy, is_in_doubt
from agent_client.agents.cases.practice import PracticeSampler
from agent_client.agents.cases.training import TrainingSet
from voiceenv.cases.fitting import fit_posterior
from voiceenv.cases.posterior import Floats
from voiceenv.cases.tasks import MAX_MEASUREMENTS

Case = Mapping[str, Any]
Action = dict[str, Any]
Measurement = tuple[str, int]  # A tool, and a segment counted from 1.
_Readings = tuple[tuple[str, int, float | None], ...]

# The numbers of real and of fake practice calls, for each channel and length.
_FIXED_PAIRS = 4000
_PLANNER_PAIRS = 150
# A frontier has the best plans at each of these multiples of the real prices.
FRONTIER_PRICE_WEIGHTS = (8.0, 3.0, 1.7, 1.0, 0.5, 0.0)


class Belief(NamedTuple):
    """The probability that a call is fake, and that each of its segments is."""

    p_fake: float
    segments: tuple[float, ...]


class FixedPlan(NamedTuple):
    """Measurements for one channel and length, with their price and their skill on the practice calls."""

    measurements: tuple[Measurement, ...]
    spent: float
    skill: float


class TaskModel:
    """The posterior of each channel of one task, which all the fitted policies share."""

    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        self.tools = list(training.prices)
        self.prices = np.array(list(training.prices.values()), float)
        self.channel = cache(self._fit_channel)
        self.best_plan = cache(self._search)
        self._plan_search = cache(self._new_plan_search)

    def _fit_channel(self, channel: str) -> CallModel:
        return CallModel(fit_posterior(self.training.voices.get(channel, ()), len(self.tools)), self.training.spliced)

    def sampler(self, channel: str) -> PracticeSampler | None:
        """None if training showed too little of this channel for any measurement to be of use."""
        if not self.channel(channel).posterior.is_informed:
            return None
        return PracticeSampler(self.training.voices[channel], self.training.spliced)

    def _new_plan_search(self, channel: str, length: int) -> PlanSearch | None:
        sampler = self.sampler(channel)
        return PlanSearch(self.channel(channel), sampler.calls(length, _FIXED_PAIRS), self.prices) if sampler else None

    def _search(self, channel: str, length: int, price_weight: float) -> FixedPlan:
        search = self._plan_search(channel, length)
        if search is None:
            return FixedPlan((), 0.0, 0.0)
        plan = search.best(price_weight)
        measurements = tuple((self.tools[tool], segment) for segment, tools in enumerate(plan, 1) for tool in tools)
        return FixedPlan(measurements, search.price(plan), search.skill(plan))

    def outlook(self, channel: str, length: int, readings: _Readings) -> Outlook:
        table: Floats = np.full((1, length, len(self.tools)), np.nan)
        for tool, segment, value in readings:
            if value is not None:
                table[0, segment - 1, self.tools.index(tool)] = value
        return self.channel(channel).outlook(table)

    def belief(self, case: Case) -> Belief:
        return _belief(self.outlook(case["channel"], case["segments"], _readings(case)))


def _readings(case: Case) -> _Readings:
    return tuple((reading["tool"], reading["segment"], reading["value"]) for reading in case["readings"])


def _belief(outlook: Outlook) -> Belief:
    # Rounded, because the last bits of a fit differ between processors.
    return Belief(round(float(outlook.p_fake[0]), 4), tuple(outlook.places[0].round(4).tolist()))


def _measure(tool: str, segment: int) -> Action:
    return {"action_type": "measure", "tool": tool, "segment": segment}


def _verdict(belief: Belief, spliced: bool) -> Action:
    """In a spliced call, a verdict of fake names the likeliest fake segment."""
    fake = belief.p_fake > 0.5
    confidence = round(max(belief.p_fake, 1 - belief.p_fake), 4)
    action: Action = {"action_type": "final_classify", "label": int(fake), "confidence": confidence}
    return action | {"segment": _suspect(belief)} if fake and spliced else action


def _suspect(belief: Belief) -> int:
    return belief.segments.index(max(belief.segments)) + 1


class Policy:
    """Chooses the next action of a case from what the case shows, and keeps nothing between calls."""

    def act(self, case: Case) -> Action:
        raise NotImplementedError


class BlindPolicy(Policy):
    """Measures nothing, and states even odds."""

    def act(self, case: Case) -> Action:
        return _verdict(Belief(0.5, ()), spliced=False)


class PlanPolicy(Policy):
    """Takes a list of measurements whatever they show, and then states its posterior."""

    def __init__(self, model: TaskModel) -> None:
        self.model = model

    def plan(self, case: Case) -> Sequence[Measurement]:
        raise NotImplementedError

    def act(self, case: Case) -> Action:
        taken = {(reading["tool"], reading["segment"]) for reading in case["readings"]}
        if len(taken) < MAX_MEASUREMENTS:
            for measurement in self.plan(case):
                if measurement not in taken:
                    return _measure(*measurement)
        return _verdict(self.model.belief(case), self.model.training.spliced)


class ExhaustivePolicy(PlanPolicy):
    """As many measurements as are allowed, the most accurate tool first."""

    def plan(self, case: Case) -> Sequence[Measurement]:
        tools = sorted(case["tools"], key=lambda tool: -(tool["accuracy"] or 0))
        return [(tool["name"], segment) for tool in tools for segment in range(1, case["segments"] + 1)]


class OneMeasurementPolicy(PlanPolicy):
    """One tool on the first segment."""

    def __init__(self, model: TaskModel, tool: str) -> None:
        super().__init__(model)
        self._tool = tool

    def plan(self, case: Case) -> Sequence[Measurement]:
        return [(self._tool, 1)]


class FixedPolicy(PlanPolicy):
    """The best plan on train for each channel and length, with prices multiplied by `price_weight`."""

    def __init__(self, model: TaskModel, price_weight: float = 1.0) -> None:
        super().__init__(model)
        self.price_weight = price_weight
        groups = product(model.training.voices, model.training.lengths)
        self._plans = [model.best_plan(channel, length, price_weight) for channel, length in groups]

    def estimate(self) -> tuple[float, float]:
        """What it spends and its skill on the practice calls, as means over the channels and lengths."""
        spent, skill = np.mean([(plan.spent, plan.skill) for plan in self._plans], axis=0).round(4).tolist()
        return spent, skill

    def plan(self, case: Case) -> Sequence[Measurement]:
        return self.model.best_plan(case["channel"], case["segments"], self.price_weight).measurements


def fixed_frontier(model: TaskModel) -> list[FixedPolicy]:
    """The best fixed policy at each budget, from the one that spends least to the one that spends most.

    Weighing the prices more or less finds the most skill for each mean spending, over all channels and lengths
    together. Mixing two neighbours reaches any point on the line between them.
    """
    plans = [
        [model.best_plan(channel, length, weight) for weight in FRONTIER_PRICE_WEIGHTS]
        for channel, length in product(model.training.voices, model.training.lengths)
    ]
    weight_of = dict(zip(zip(*plans, strict=True), FRONTIER_PRICE_WEIGHTS, strict=True))
    return [FixedPolicy(model, weight) for weight in weight_of.values()]


class PlannerPolicy(Policy):
    """Buys the measurement with the best expected gain for its price, for as long as going on is worth it."""

    def __init__(self, model: TaskModel) -> None:
        self.model = model
        self._strategy = cache(self._fit_strategy)
        self._decide = lru_cache(2048)(self._decision)  # Many cases share their first steps.
        for channel in model.training.voices:
            self._strategy(channel)

    def _fit_strategy(self, channel: str) -> Strategy | None:
        sampler, lengths = self.model.sampler(channel), self.model.training.lengths
        if sampler is None:
            return None
        practice = [sampler.calls(length, 5 * _PLANNER_PAIRS // len(lengths)) for length in lengths]
        return fit_strategy(self.model.channel(channel), practice, self.model.prices)

    def belief(self, case: Case) -> Belief:
        return self.model.belief(case)

    def _decision(self, channel: str, length: int, readings: _Readings) -> Measurement | Belief:
        """The next measurement, or the belief to stop at."""
        outlook, strategy = self.model.outlook(channel, length, readings), self._strategy(channel)
        if strategy and len(readings) < MAX_MEASUREMENTS and is_in_doubt(outlook, strategy.prices)[0]:
            unmeasured = np.ones(outlook.gains.shape, bool)
            for tool, segment, _ in readings:
                unmeasured[0, segment - 1, self.model.tools.index(tool)] = False
            choice = strategy.choose(outlook, unmeasured)
            if unmeasured.any() and strategy.worth(choice, len(readings))[0] > 0:
                return self.model.tools[choice.tool[0]], int(choice.segment[0]) + 1
        return _belief(outlook)

    def act(self, case: Case) -> Action:
        decision = self._decide(case["channel"], case["segments"], _readings(case))
        if not isinstance(decision, Belief):
            return _measure(*decision)
        spliced = self.model.training.spliced
        suspect = _suspect(decision) if spliced else None
        at_limit = len(case["readings"]) >= min(MAX_MEASUREMENTS, case["segments"] * len(case["tools"]))
        return _verdict(decision, spliced) | {"reasoning": explain(case, decision.p_fake, suspect, at_limit)}
