"""The results of a run, for each agent and task."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from agent_client.evaluation.intervals import ClusteredSample, Estimate
from agent_client.evaluation.run import Run, SavedSpec
from agent_client.evaluation.transcripts import FORFEITED, TRUNCATED, VERDICT, GradedEpisode

Result = dict[str, Any]

SKILL_RANGE = (-3.12, 1)


def sample_of(outcomes: Sequence[GradedEpisode]) -> ClusteredSample:
    return ClusteredSample([o.clip_label for o in outcomes], [o.cluster for o in outcomes])


def headline(outcomes: Sequence[GradedEpisode], sample: ClusteredSample) -> dict[str, Estimate]:
    accuracy = sample.mean([o.correct for o in outcomes], 0, 1, binary=True)
    skill = sample.mean([o.metrics["skill"] for o in outcomes], *SKILL_RANGE)
    return {"skill": _widened(skill, -4 * _unseen_brier(outcomes, accuracy)), "accuracy": accuracy}


def _unseen_brier(outcomes: Sequence[GradedEpisode], accuracy: Estimate) -> float:
    """Verdicts that were all right, or all wrong, hide the other kind. This is how far it could move Brier."""
    if accuracy.value not in (0, 1) or accuracy.low is None or accuracy.high is None:
        return 0
    reversals = [1 - 2 * abs(o.p_fake - o.truth) for o in outcomes if o.status == VERDICT]
    return (accuracy.high - accuracy.low) * math.fsum(reversals) / len(outcomes)


def _widened(estimate: Estimate, move: float) -> Estimate:
    value, low, high = estimate
    if value is None or low is None or high is None:
        return estimate
    return Estimate(value, min(low, value + move), max(high, value + move))


def estimates(outcomes: Sequence[GradedEpisode], spec: SavedSpec, components: Sequence[str]) -> dict[str, Estimate]:
    def mean(name: str, low: float = 0, high: float = 1, binary: bool = False) -> Estimate:
        present = [o for o in outcomes if name in o.metrics]
        return sample_of(present).mean([o.metrics[name] for o in present], low, high, binary=binary)

    sample, verdicts = sample_of(outcomes), [o for o in outcomes if o.status == VERDICT]
    judged, p_fake = sample_of(verdicts), np.array([o.p_fake for o in verdicts])
    truth = np.array([o.truth for o in verdicts], np.intp)
    counted = [o for o in outcomes if o.tokens]
    tokens = [sum(o.tokens or ()) for o in counted]
    first = headline(outcomes, sample)
    found = {
        **first,
        **{name: mean(name, min(0, m.low), max(1, m.high)) for name, m in spec.metrics.items() if name not in first},
        "success_rate": mean("success_rate", binary=True),
        "brier": _widened(judged.mean((p_fake - truth) ** 2, 0, 1), _unseen_brier(outcomes, first["accuracy"])),
        **judged.detection(p_fake, truth),
        **{name: mean(name) for name in components},
        "steps": sample.mean([o.steps for o in outcomes], 0, spec.max_steps),
        "tokens": sample_of(counted).mean(tokens, 0, 1e12),
    }
    if "score" not in spec.metrics:
        del found["success_rate"]
    return {spec.headline: found[spec.headline]} | found


def summarise(run: Run) -> list[Result]:
    return [_result(run, agent, task) for agent, task in run.settings.cells]


def _result(run: Run, agent: str, task: str) -> Result:
    outcomes = run.episodes(agent, task)
    sample, statuses = sample_of(outcomes), Counter(o.status for o in outcomes)
    found, tokens = estimates(outcomes, run.specs[task], run.components), [o.tokens for o in outcomes if o.tokens]
    return {
        "agent": agent,
        "task": task,
        "episodes": len(outcomes),
        "errors": len(run.failed[agent, task]),
        "forfeited": statuses[FORFEITED],
        "truncated": statuses[TRUNCATED],
        "refused_actions": sum(o.refused for o in outcomes),
        "speakers": sample.speakers,
        **{name: rounded(estimate.value) for name, estimate in found.items()},
        "prompt_tokens": sum(prompt for prompt, _ in tokens) if tokens else None,
        "completion_tokens": sum(completion for _, completion in tokens) if tokens else None,
        "intervals": {name: bounds(estimate) for name, estimate in found.items()},
    }


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 10) + 0.0  # Adding 0 turns -0.0 into 0.0.


def bounds(estimate: Estimate) -> list[float | None] | None:
    return None if estimate.low is None else [rounded(estimate.low), rounded(estimate.high)]
