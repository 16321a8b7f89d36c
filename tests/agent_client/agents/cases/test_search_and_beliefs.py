from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest

from agent_client.agents.cases.beliefs import CallModel
from agent_client.agents.cases.fixed_plans import PlanSearch, _sorted
from agent_client.agents.cases.practice import PracticeSampler
from voiceenv.cases.fitting import LabelledVoice, fit_posterior
from voiceenv.cases.posterior import LEVELS, MISSING

PRICES = np.array([0.005, 0.01, 0.04])


@pytest.fixture(scope="module")
def voices():
    rng = np.random.default_rng(0)
    offsets = 0.5 * rng.standard_normal((60, 3))
    return [
        LabelledVoice(sign * np.array([0.3, 0.8, 1.6]) + offset + rng.standard_normal((8, 3)), sign > 0, str(speaker))
        for speaker, offset in enumerate(offsets)
        for sign in (-1, 1)
    ]


@pytest.fixture(scope="module", params=[False, True], ids=["whole", "spliced"])
def model(request, voices):
    return CallModel(fit_posterior(voices, 3), request.param)


def joint_likelihoods(model, readings):
    """P(readings, real) and P(readings, fake at each place), written out one kind and one place at a time."""
    posterior = model.posterior
    profiles = np.ones((len(readings), len(posterior.centres)))
    for (segment, tool), value in np.ndenumerate(readings):
        profiles[segment] *= posterior.emissions[tool, MISSING if np.isnan(value) else round(10 * value) + 60]
    real, fake = 0.0, np.zeros(len(readings))
    for kind, usage in enumerate(posterior.kinds):
        each = profiles @ usage
        real += posterior.real_prior[kind] * each.prod()
        for place in range(len(readings)):
            swapped = np.delete(each, place).prod() * (profiles[place] @ posterior.swaps[kind])
            fake[place] += (
                posterior.real_prior[kind] * swapped if model.spliced else posterior.fake_prior[kind] * each.prod()
            )
    return real, fake / len(readings)


READINGS = np.array([[0.3, np.nan, np.nan], [np.nan, 1.2, np.nan], [np.nan, np.nan, -0.4], [np.nan] * 3])


def test_the_belief_is_bayes_rule(model):
    real, fake = joint_likelihoods(model, READINGS)
    likelihoods = model.posterior.likelihoods(READINGS[None])
    outlook, p_fake = model.outlook(likelihoods), fake.sum() / (real + fake.sum())
    assert outlook.p_fake[0] == pytest.approx(p_fake, abs=1e-4)
    assert outlook.places[0] == pytest.approx(fake / (real + fake.sum()) if model.spliced else [p_fake] * 4, abs=1e-4)
    logs, ratios = model.evidence(likelihoods)
    assert model.combine(logs.sum(axis=1), ratios.mean(axis=1))[0] == pytest.approx(p_fake, abs=1e-4)


@pytest.mark.parametrize(("segment", "tool"), [(1, 2), (3, 1), (0, 2)])
def test_a_gain_is_the_skill_expected_over_every_possible_reading(model, segment, tool):
    real, fake = joint_likelihoods(model, READINGS)
    total, expected = real + fake.sum(), 0.0
    for level in LEVELS:
        readings = READINGS.copy()
        readings[segment, tool] = level
        then_real, then_fake = joint_likelihoods(model, readings)
        expected += (then_fake.sum() - then_real) ** 2 / (then_fake.sum() + then_real) / total
    exact = expected - ((fake.sum() - real) / total) ** 2
    # Grouping the readings into ranges can only lose information.
    assert (
        0.8 * exact < model.outlook(model.posterior.likelihoods(READINGS[None])).gains[0, segment, tool] < 1.01 * exact
    )


@pytest.mark.parametrize("price_weight", [0.0, 1.0, 4.0])
def test_the_search_comes_within_a_rounding_of_the_best_of_all_plans(model, voices, price_weight):
    search = PlanSearch(model, PracticeSampler(voices, model.spliced).calls(4, 600), PRICES)
    choices = [tools for size in range(4) for tools in combinations(range(3), size)]

    def value(plan):
        return search.skill(plan) - price_weight * search.price(plan)

    best = max(value(_sorted(plan)) for plan in combinations_with_replacement(choices, 4))
    assert value(search.best(price_weight)) > best - 0.003


def test_no_plan_has_more_than_16_measurements(model, voices):
    plan = PlanSearch(model, PracticeSampler(voices, model.spliced).calls(8, 200), PRICES).best(0.0)
    assert 0 < sum(map(len, plan)) <= 16
