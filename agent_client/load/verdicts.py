"""Varied verdicts to send, and a check of the grades that come back which does not use the grader's code."""

import random
from typing import NamedTuple

from voiceenv.classic.actions import standard_steps
from voiceenv.classic.tasks import REALTIME_STEP_COST, Components, Task
from voiceenv.v1 import grader_pb2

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


class Verdict(NamedTuple):
    label: int
    confidence: float
    reasoning: str


def varied_verdicts(count: int = 20_000, seed: int = 0) -> list[Verdict]:
    """No two alike. Each reasoning has about 150 characters, cites gathered evidence and agrees with its label."""
    rng = random.Random(seed)
    verdicts = []
    for _ in range(count):
        label = rng.getrandbits(1)
        first, *others = [finding.format(2 * rng.random()) for finding in rng.sample(_FINDINGS, rng.randint(1, 4))]
        findings = first + "".join(rng.choice(_JOINS) + finding for finding in others)
        closing = rng.choice(_CLOSINGS).format(rng.choice(_WORDS[label]))
        verdicts.append(Verdict(label, rng.uniform(0.5, 1), rng.choice(_OPENINGS) + findings + closing))
    return verdicts


def is_right(grade: grader_pb2.Grade, task: Task, verdict: Verdict, truth: int) -> bool:
    """Whether this is the grade of the standard steps and one of `varied_verdicts`, in mode shaped."""
    correct = verdict.label == truth
    time_penalty = REALTIME_STEP_COST * (len(standard_steps(task)) - 1) if task.realtime else 0
    squared_error = (verdict.confidence - correct) ** 2
    weights: Components = task.weights
    lost = 0.9 * (weights.correctness * (not correct) + weights.confidence_calibration * squared_error)
    score = (0.95 - lost) * task.multiplier - time_penalty
    skill = 1 - 4 * squared_error - time_penalty
    return (
        grade.correct == correct
        and abs(grade.score - score) + abs(grade.reward - score) + abs(grade.skill - skill) < 1e-9
    )
