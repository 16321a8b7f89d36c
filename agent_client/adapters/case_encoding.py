"""The numbered actions and the observation vector of the case game. They depend only on the case set's tools."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_client.adapters.encoding import VERDICTS
from voiceenv.cases.actions import MEASURE
from voiceenv.cases.tasks import CHANNELS, MAX_MEASUREMENTS, MAX_PRICE, MAX_READING, MAX_SEGMENTS
from voiceenv.specs import TaskSpec
from voiceenv.v1.observation_pb2 import Observation

# The slots that follow the three grids.
_SEGMENTS, _CHANNEL = 0, MAX_SEGMENTS
_ONE_FAKE = _CHANNEL + len(CHANNELS)
_SPENT = _ONE_FAKE + 1


class CaseEncoding:
    """Action 8t + s - 1 measures segment s with tool t, where tools count from 0. The verdicts follow.

    A vector starts with three grids in that same order: the reading, whether it was bought, and whether it was
    unavailable. Then come which segments exist, the channel, whether only one segment can be fake, and what was spent.
    """

    outcome_keys: tuple[str, ...] = (
        "net_skill",
        "skill",
        "spent",
        "measurements",
        "correct",
        "true_label",
        "sample_id",
    )

    def __init__(self, tools: Iterable[str]) -> None:
        grid = [(tool, segment) for tool in tools for segment in range(1, MAX_SEGMENTS + 1)]
        self._place = {measurement: place for place, measurement in enumerate(grid)}
        measures = [{"action_type": MEASURE, "tool": tool, "segment": segment} for tool, segment in grid]
        self.actions: tuple[dict[str, Any], ...] = (*measures, *VERDICTS)
        ranges = [(-MAX_READING, MAX_READING)] * len(grid) + [(0, 1)] * (2 * len(grid) + _SPENT)
        self.bounds = np.array([*ranges, (0, MAX_MEASUREMENTS * MAX_PRICE)], np.float32).T
        # Row n is the mask of a call of n segments before any measurement. Row 0 allows the verdicts alone.
        self._first_masks = np.array(
            [[action.get("segment", 0) <= length for action in self.actions] for length in range(MAX_SEGMENTS + 1)],
            np.int8,
        )

    def encode(self, observations: Sequence[Observation], specs: Mapping[str, TaskSpec]) -> NDArray[np.float32]:
        vectors = np.zeros((len(observations), self.bounds.shape[1]), np.float32)
        values, bought, unavailable, rest = np.split(vectors, len(self._place) * np.arange(1, 4), axis=1)
        for row, observation in enumerate(observations):
            case, rules = observation.case, specs[observation.task_name].case
            for reading in case.readings[:]:
                place = row, self._place[reading.tool, reading.segment]
                bought[place] = 1
                if reading.HasField("value"):
                    values[place] = reading.value
                else:
                    unavailable[place] = 1
            rest[row, _SEGMENTS : _SEGMENTS + case.segments] = 1
            rest[row, _CHANNEL + CHANNELS.index(case.channel)] = 1
            rest[row, _ONE_FAKE] = rules is not None and rules.fake == "one"
            rest[row, _SPENT] = case.spent
        return vectors

    def mask(self, observation: Observation) -> NDArray[np.int8]:
        case = observation.case
        mask: NDArray[np.int8] = self._first_masks[
            case.segments if MEASURE in observation.available_actions else 0
        ].copy()
        for reading in case.readings[:]:
            mask[self._place[reading.tool, reading.segment]] = 0
        return mask
