"""Actions as numbers and observations as vectors, for policies that read no text."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voiceenv.classic.actions import ACTION_TYPES, CLASSIFY, History
from voiceenv.features import FAKE, N_FEATURES, REAL
from voiceenv.limits import MAX_STEPS
from voiceenv.v1.observation_pb2 import Observation

_INVESTIGATIONS = ACTION_TYPES[:-1]
_CONFIDENCES = [percent / 100 for percent in range(50, 101, 5)]

# The verdicts are in the order of their probability of fake, so that near numbers mean near beliefs.
ACTIONS: tuple[dict[str, Any], ...] = (
    *({"action_type": name} for name in _INVESTIGATIONS),
    *({"action_type": CLASSIFY, "label": REAL, "confidence": confidence} for confidence in reversed(_CONFIDENCES)),
    *({"action_type": CLASSIFY, "label": FAKE, "confidence": confidence} for confidence in _CONFIDENCES),
)

_LEAN = {"real": -1, "fake": 1}
_UNBOUNDED = float(np.finfo(np.float32).max)
_MOST_SIGNALS = 7
_BOUNDS = (
    *[(-_UNBOUNDED, _UNBOUNDED)] * N_FEATURES,
    *[(-1, 1)] * 2,
    *[(0, _UNBOUNDED)] * 2,
    (-2, 2),
    *[(0, _MOST_SIGNALS)] * 2,
    (-1, 1),
    *[(0, 1)] * (MAX_STEPS * len(_INVESTIGATIONS)),
)
LOW, HIGH = np.array(_BOUNDS, np.float32).T


def encode(observations: Sequence[Observation]) -> NDArray[np.float32]:
    """A row each: the features, the comparison, the analysis, and which action each step took."""
    evidence, histories = [], []
    for observation in observations:
        comparison, analysis = observation.visible_features.comparison, observation.visible_features.analysis
        evidence += observation.features[:]
        evidence += (
            comparison.cosine_similarity_to_real,
            comparison.cosine_similarity_to_fake,
            comparison.euclidean_distance_to_real,
            comparison.euclidean_distance_to_fake,
            comparison.similarity_differential,
            analysis.real_signals,
            analysis.fake_signals,
            _LEAN.get(analysis.recommendation, 0),
        )
        histories.append(_one_hot(tuple(observation.actions_taken[:])))
    return np.hstack([np.array(evidence, np.float32).reshape(len(observations), -1), histories])


@lru_cache(maxsize=8192)
def _one_hot(history: History) -> NDArray[np.float32]:
    steps = [*history, *[""] * (MAX_STEPS - len(history))]
    return np.array([taken == name for taken in steps for name in _INVESTIGATIONS], np.float32)


@lru_cache
def action_mask(available: History) -> NDArray[np.int8]:
    """1 for each legal action. All ones after the end, where a mask of zeros would put NaN in a policy's softmax."""
    return np.array([not available or action["action_type"] in available for action in ACTIONS], np.int8)
