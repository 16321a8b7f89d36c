"""How often the 95% intervals cover the truth, in made-up worlds. Run this file for the full table."""

from collections import Counter

import numpy as np
from sklearn.metrics import roc_curve

from agent_client.evaluation.intervals import ClusteredSample
from agent_client.evaluation.summary import SKILL_RANGE

# The clips of each real speaker, those of each fake one, and the share of the variance that lies between speakers.
WORLDS = {
    "250 speakers, one clip each": ([1] * 125, [1] * 125, 0.3),
    "the smaller class played three times": ([1] * 120, [1] * 40, 0.3),
    "40 speakers, 6 clips each": ([6] * 20, [6] * 20, 0.5),
    "10 speakers, 25 clips each": ([25] * 5, [25] * 5, 0.3),
    "6 speakers, 40 clips each": ([40] * 3, [40] * 3, 0.3),
    "3 large speakers among 119 small": ([1] * 84, [14] * 3 + [1] * 35, 0.5),
    "30 speakers, one clip each": ([1] * 15, [1] * 15, 0.3),
}
GAP = 1.4  # Between the classes' means, in standard deviations.


def forecasts(evidence):
    """Those of a somewhat overconfident agent, and of a weaker one."""
    return [(1 / (1 + np.exp(-slope * evidence))).round(2) for slope in (1.5 * GAP, 0.4)]


def draw(rng, real, fake, between):
    truth, speakers, evidence = [], [], []
    for label, sizes in enumerate((real, fake)):
        own = np.repeat(np.arange(len(sizes)), sizes)
        values = between**0.5 * rng.normal(size=len(sizes))[own] + (1 - between) ** 0.5 * rng.normal(size=len(own))
        played = np.arange(max(sum(real), sum(fake))) % len(own)
        truth += [label] * len(played)
        speakers += [f"{label} {speaker}" for speaker in own[played]]
        evidence += list(values[played] + GAP * (label - 0.5))
    return np.array(truth), speakers, np.array(evidence)


def truths():
    truth = np.arange(2_000_000) % 2
    p, other = forecasts(np.random.default_rng(0).normal(GAP * (truth - 0.5)))
    miss, caught, _ = roc_curve(truth, p, drop_intermediate=False)
    return {
        "skill": 1 - 4 * np.mean((p - truth) ** 2),
        "accuracy": np.mean((p > 0.5) == truth),
        "difference": 4 * np.mean((other - truth) ** 2 - (p - truth) ** 2),
        "eer": np.interp(0, miss - (1 - caught), miss),
        "min_dcf": np.min(1.9 * miss + 1 - caught),
        "calibration_error": np.abs(np.bincount(np.minimum(p * 10 + 1e-9, 9).astype(int), p - truth)).sum() / len(p),
    }


def coverage(world, expected, trials):
    rng, covered = np.random.default_rng(1), Counter()
    for _ in range(trials):
        truth, speakers, evidence = draw(rng, *WORLDS[world])
        sample, (p, other) = ClusteredSample(truth, speakers), forecasts(evidence)
        found = {
            "skill": sample.mean(1 - 4 * (p - truth) ** 2, *SKILL_RANGE),
            "accuracy": sample.mean((p > 0.5) == truth, 0, 1, binary=True),
            "difference": sample.difference(4 * ((other - truth) ** 2 - (p - truth) ** 2))[0],
            **sample.detection(p, truth),
        }
        covered.update(name for name, (_, low, high) in found.items() if low <= expected[name] <= high)
    return {name: covered[name] / trials for name in expected}


if __name__ == "__main__":
    expected = truths()
    print("| World |", " | ".join(expected), "|")
    for world in WORLDS:
        print(f"| {world} |", " | ".join(f"{share:.1%}" for share in coverage(world, expected, 1000).values()), "|")
