"""Varied verdicts for a load test, so that no cache in the grader can flatter it."""

import random

from voiceenv.verdicts import Verdict

_OPENINGS = ("", "I went through the evidence. ", "Here is what stands out. ", "The signals are mixed. ", "**Notes:** ")
_FINDINGS = (  # Only temporal and spectral evidence, which the standard steps gather in every task.
    "jitter is {:.4f}",
    "the shimmer of {:.3f} is not unusual",
    "the harmonics-to-noise ratio sits {:.1f} deviations above the mean",
    "jitter and shimmer are both low (z = -{:.2f})",
    "the MFCC spread is about {:.1f} deviations wide",
    "zcr reads {:.3f}",
    "the spectral rolloff is slightly high, at z = {:.2f}",
    "spectral bandwidth is narrower than I expected (z -{:.1f})",
    "the first MFCCs differ by {:.2f}",
    "HNR is close to the threshold, {:.2f} away",
)
_JOINS = (", and ", "; ", ". Also, ", ". Meanwhile, ", ". In addition, ", ", but ")
_CLOSINGS = (
    ", so I classify it as {}.",
    ". On balance this voice is {}.",
    ". Verdict: {}",
    ", which suggests that the recording is {}.",
    ". Although the margin is small, I believe the speaker is {}.",
    ". Overall, the clip is most likely {}.",
)
_WORDS = (("real", "human", "genuine"), ("fake", "synthetic", "artificial"))


def varied_verdicts(count: int = 20_000, seed: int = 0) -> list[Verdict]:
    """Distinct verdicts. Each reasoning has about 150 characters, cites gathered evidence and agrees with its label."""
    rng = random.Random(seed)
    verdicts = []
    for _ in range(count):
        label = rng.getrandbits(1)
        first, *others = [finding.format(2 * rng.random()) for finding in rng.sample(_FINDINGS, rng.randint(1, 4))]
        findings = first + "".join(rng.choice(_JOINS) + finding for finding in others)
        closing = rng.choice(_CLOSINGS).format(rng.choice(_WORDS[label]))
        verdicts.append(Verdict(label, rng.uniform(0.5, 1), rng.choice(_OPENINGS) + findings + closing))
    return verdicts
