"""The planner's two decisions: which measurement to buy next, and whether going on is worth it.

One measurement often cannot pay for itself although several together do, so the planner does not stop at the first
that is expected to lose. It learns what the later ones will add, by least-squares Monte Carlo (Longstaff and
Schwartz, 2001): it plays practice calls to the end, and fits the worth of going on from the last step backwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_client.agents.cases.beliefs import CallModel, Outlook
from agent_client.agents.cases.practice import PracticeCalls
from voiceenv.cases.posterior import Floats
from voiceenv.cases.tasks import MAX_MEASUREMENTS

# Added to each price when measurements are ranked, since a cheap one also uses up one of the 16.
_SLOT_PRICE = 0.001
_RIDGE = 1e-6
_PAIRS = np.triu_indices(7)  # The features are the products of each pair of seven summaries of the belief.


class Choice(NamedTuple):
    """The measurement that ranks first in each call of a batch."""

    segment: NDArray[np.intp]
    tool: NDArray[np.intp]
    surplus: Floats  # The skill that it is expected to add, less its price. -1 if nothing is left to measure.
    features: Floats  # (calls, features): what the worth of later measurements is predicted from.


@dataclass(frozen=True, eq=False)
class Strategy:
    """How the planner plays one channel of one task."""

    prices: Floats
    # For each number of measurements already taken, the weights that predict what those after the next will add.
    later_worth: tuple[Floats, ...] = ()

    def choose(self, outlook: Outlook, unmeasured: NDArray[np.bool_]) -> Choice:
        """`unmeasured` is (calls, segments, tools)."""
        calls, segments, tools = unmeasured.shape
        gains = outlook.gains * unmeasured
        # Of segments that are alike the first is taken, whatever the last bits of their gains are.
        rank = (gains + 1e-9) * (1 - 1e-4 * np.arange(segments))[:, None] / (self.prices + _SLOT_PRICE)
        rank = (rank * unmeasured).reshape(calls, -1)
        best, every = rank.argmax(axis=1), np.arange(calls)
        segment, tool = np.divmod(best, tools)
        gain = gains[every, segment, tool]
        surplus = np.where(rank[every, best] > 0, gain - self.prices[tool], -1.0)

        base = np.ones((calls, 7))
        base[:, 1] = 4 * outlook.p_fake * (1 - outlook.p_fake)  # The skill that certainty would add.
        base[:, 2] = gain
        base[:, 3] = gains.reshape(calls, -1).max(axis=1)
        base[:, 4] = gains.reshape(calls, -1).sum(axis=1) / tools
        base[:, 1:5] = np.sqrt(base[:, 1:5])
        base[:, 5] = outlook.p_fake
        base[:, 6] = 4 / (segments + 3)
        return Choice(segment, tool, surplus, base[:, _PAIRS[0]] * base[:, _PAIRS[1]])

    def goes_on(self, outlook: Outlook, choice: Choice, taken: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether going on is expected to add net skill, in each call, after its `taken` measurements."""
        weights = np.array(self.later_worth)[np.minimum(taken, MAX_MEASUREMENTS - 1)]
        may_go_on = (taken < MAX_MEASUREMENTS) & _is_in_doubt(outlook, choice, self.prices)
        return may_go_on & (_worth(choice.surplus, choice.features, weights) > 0)


def _worth(surplus: Floats, features: Floats, weights: Floats) -> Floats:
    worth: Floats = surplus + np.maximum((features * weights).sum(axis=1), 0)
    return worth


class _Step(NamedTuple):
    """One step of the practice calls that are still in doubt."""

    calls: NDArray[np.intp]
    surplus: Floats
    features: Floats


def fit_strategy(model: CallModel, practice: Sequence[PracticeCalls], prices: Floats) -> Strategy:
    """`practice` has calls of each length that the task has."""
    strategy = Strategy(prices)
    sizes = [len(calls.labels) for calls in practice]
    firsts = np.cumsum(sizes) - sizes
    played = [_play_out(strategy, model, calls, first) for calls, first in zip(practice, firsts, strict=True)]
    steps = [_Step(*map(np.concatenate, zip(*lengths, strict=True))) for lengths in zip(*played, strict=True)]

    # The target is the sum of the expected surpluses, whose mean is that of the real gain with far less noise.
    later = np.zeros(sum(sizes))
    weights: list[Floats] = []
    for step in reversed(steps):
        features = step.features
        gram = features.T @ features + _RIDGE * (len(features) + 1) * np.eye(features.shape[1])
        weights.append(np.asarray(np.linalg.solve(gram, features.T @ later[step.calls]), np.float64))
        goes_on = _worth(step.surplus, features, weights[-1]) > 0
        later[step.calls] = np.where(goes_on, step.surplus + later[step.calls], 0)
    return replace(strategy, later_worth=tuple(reversed(weights)))


def _play_out(strategy: Strategy, model: CallModel, practice: PracticeCalls, first: int) -> list[_Step]:
    """Measure until the limit, or until the verdict is so sure that no tool could repay its price."""
    calls = np.arange(len(practice.labels))
    known = np.full(practice.readings.shape, np.nan)
    unmeasured = np.ones(known.shape, bool)
    steps = []
    for _ in range(MAX_MEASUREMENTS):
        outlook = model.outlook(known)
        choice = strategy.choose(outlook, unmeasured)
        in_doubt = _is_in_doubt(outlook, choice, strategy.prices)
        surplus = np.where(in_doubt, choice.surplus, -1)
        steps.append(_Step(first + calls, surplus, choice.features))
        if not in_doubt.any():
            break
        calls, segment, tool = calls[in_doubt], choice.segment[in_doubt], choice.tool[in_doubt]
        known, unmeasured, every = known[in_doubt], unmeasured[in_doubt], np.arange(len(calls))
        known[every, segment, tool] = practice.readings[calls, segment, tool]
        unmeasured[every, segment, tool] = False
    nobody = _Step._make(column[:0] for column in steps[0])
    return steps + [nobody] * (MAX_MEASUREMENTS - len(steps))


def _is_in_doubt(outlook: Outlook, choice: Choice, prices: Floats) -> NDArray[np.bool_]:
    """False where nothing is left to measure, or all the gains add up to less than half of the lowest price."""
    in_doubt: NDArray[np.bool_] = (choice.surplus > -1) & (outlook.gains.sum(axis=(1, 2)) > 0.5 * prices.min())
    return in_doubt
