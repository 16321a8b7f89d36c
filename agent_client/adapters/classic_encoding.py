"""The numbered actions and the observation vector of the classic game. Trained policies rely on it, so it is frozen."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_client.adapters.encoding import UNBOUNDED, VERDICTS
from voiceenv.classic.actions import INVESTIGATIONS, History
from voiceenv.classic.tasks import MAX_STEPS
from voiceenv.features import N_FEATURES
from voiceenv.specs import TaskSpec
from voiceenv.v1.observation_pb2 import Observation

_ACTIONS: tuple[dict[str, Any], ...] = (*({"action_type": name} for name in INVESTIGATIONS), *VERDICTS)
_RECOMMENDATION = {"real": -1, "fake": 1}
_MOST_SIGNALS = 7
_BOUNDS = (
    *[(-UNBOUNDED, UNBOUNDED)] * N_FEATURES,
    *[(-1, 1)] * 2,
    *[(0, UNBOUNDED)] * 2,
    (-2, 2),
    *[(0, _MOST_SIGNALS)] * 2,
    (-1, 1),
    *[(0, 1)] * (MAX_STEPS * len(INVESTIGATIONS)),
)


class ClassicEncoding:
    """A vector holds the features, the comparison, the analysis, and which action each step took."""

    actions = _ACTIONS
    bounds = np.array(_BOUNDS, np.float32).T
    outcome_keys: tuple[str, ...] = ("skill", "score", "correct", "success", "true_label", "sample_id")

    def encode(self, observations: Sequence[Observation], specs: Mapping[str, TaskSpec]) -> NDArray[np.float32]:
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
                _RECOMMENDATION.get(analysis.recommendation, 0),
            )
            histories.append(_one_hot(tuple(observation.actions_taken[:])))
        return np.hstack([np.array(evidence, np.float32).reshape(len(observations), -1), histories])

    def mask(self, observation: Observation) -> NDArray[np.int8]:
        return _mask(tuple(observation.available_actions[:]))


@lru_cache(maxsize=8192)
def _one_hot(history: History) -> NDArray[np.float32]:
    steps = [*history, *[""] * (MAX_STEPS - len(history))]
    return np.array([taken == name for taken in steps for name in INVESTIGATIONS], np.float32)


@lru_cache
def _mask(available: History) -> NDArray[np.int8]:
    return np.array([action["action_type"] in available for action in _ACTIONS], np.int8)
