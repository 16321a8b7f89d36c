"""The state of a case under way, and how its actions are written into its token."""

from collections.abc import Sequence
from typing import NamedTuple

from env_service.tokens import damaged_episode, illegal_history
from voiceenv.cases import actions
from voiceenv.cases.actions import MEASURE, Measurement
from voiceenv.errors import ActionError, unknown
from voiceenv.v1 import env_pb2 as pb
from voiceenv.verdicts import CLASSIFY, episode_ended

# A history has two characters for each measurement, which number its tool and its segment, and then any ending.
_FIRST_TOOL = ord("A")
CLASSIFIED, FORFEITED = ".", "!"

# What a step changes of the state: its action type, or None for a forfeit, and any tool and segment.
Move = tuple[str | None, str, int | None]


def move_of(action: pb.Action | None) -> Move:
    if action is None:
        return None, "", None
    action_type = action.action_type
    tool = action.tool if action_type == MEASURE else ""  # A verdict ignores it, and a cache must not keep it.
    return action_type, tool, action.segment if action.HasField("segment") else None


class CaseState(NamedTuple):
    """What an agent has done in a case, and the tools and number of segments that limit what it may do."""

    tools: Sequence[str]
    segments: int
    measurements: tuple[Measurement, ...] = ()
    ending: str = ""

    @classmethod
    def decode(cls, history: str, tools: Sequence[str], segments: int) -> "CaseState":
        ending = history[-1] if len(history) % 2 else ""
        if ending not in ("", CLASSIFIED, FORFEITED):
            raise damaged_episode()
        measurements: list[Measurement] = []
        for letter, digit in zip(history[::2], history[1::2], strict=False):
            number = ord(letter) - _FIRST_TOOL
            if not (0 <= number < len(tools) and "0" <= digit <= "9"):
                raise damaged_episode()
            try:
                measurements.append(actions.check_measurement(tools[number], int(digit), measurements, tools, segments))
            except ActionError as error:
                raise illegal_history(error) from None
        return cls(tools, segments, tuple(measurements), ending)

    def encode_history(self) -> str:
        codes = [f"{chr(_FIRST_TOOL + self.tools.index(tool))}{segment}" for tool, segment in self.measurements]
        return "".join(codes) + self.ending

    @property
    def actions_taken(self) -> list[str]:
        taken = [MEASURE] * len(self.measurements)
        return [*taken, CLASSIFY] if self.ending == CLASSIFIED else taken

    @property
    def available_actions(self) -> tuple[str, ...]:
        if self.ending:
            return ()
        return actions.available_actions(len(self.measurements), len(self.tools), self.segments)

    def after(self, move: Move) -> "CaseState":
        tools, segments, measurements, ending = self
        action_type, tool, segment = move
        if ending:
            raise episode_ended()
        if action_type is None:
            return CaseState(tools, segments, measurements, FORFEITED)
        if action_type == MEASURE:
            measurement = actions.check_measurement(tool, segment, measurements, tools, segments)
            return CaseState(tools, segments, (*measurements, measurement))
        if action_type != CLASSIFY:
            raise ActionError(unknown("action_type", action_type, self.available_actions), field="action_type")
        if segment is not None:
            actions.check_segment(segment, segments)
        return CaseState(tools, segments, measurements, CLASSIFIED)
