"""How a task's actions become numbers and its observations become vectors, for policies that read no text."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from voiceenv.features import FAKE, REAL
from voiceenv.specs import TaskSpec
from voiceenv.v1.observation_pb2 import Observation
from voiceenv.verdicts import CLASSIFY

UNBOUNDED = float(np.finfo(np.float32).max)

_CONFIDENCES = [percent / 100 for percent in range(50, 101, 5)]
# The verdicts are in the order of their probability of fake, so that near numbers mean near beliefs.
VERDICTS: tuple[dict[str, Any], ...] = (
    *({"action_type": CLASSIFY, "label": REAL, "confidence": confidence} for confidence in reversed(_CONFIDENCES)),
    *({"action_type": CLASSIFY, "label": FAKE, "confidence": confidence} for confidence in _CONFIDENCES),
)


class Encoding(Protocol):
    """The numbered actions and the observation vector of one game. Tasks with equal `actions` can share a policy."""

    actions: tuple[dict[str, Any], ...]
    bounds: NDArray[np.float32]  # The lowest and the highest value of each slot of the vector, as (2, slots).
    outcome_keys: tuple[str, ...]  # The keys of the last `info` that a Gymnasium env passes on.

    def encode(self, observations: Sequence[Observation], specs: Mapping[str, TaskSpec]) -> NDArray[np.float32]:
        """One row for each observation. `specs` has the spec of each one's task."""

    def mask(self, observation: Observation) -> NDArray[np.int8]:
        """1 for each legal action, in an episode that is not over."""
