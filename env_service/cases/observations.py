"""What an observation of the case game shows."""

from collections.abc import Callable

from env_service.cases.assembly import Case
from env_service.cases.episodes import CaseState
from voiceenv.cases.actions import total_price
from voiceenv.dataset.case_sets.reading import CaseSet
from voiceenv.v1 import observation_pb2 as pb


def observe(
    case_set: CaseSet,
    task_name: str,
    case: Case,
    state: CaseState,
    cached_free_to_see: Callable[[CaseSet, str, int], pb.Case],
    observation: pb.Observation,
) -> None:
    """Fill in `observation`. Of the case, it shows only the channel, the length and the readings that were bought."""
    actions_taken = state.actions_taken
    observation.task_name = task_name
    observation.step_number = len(actions_taken)
    observation.actions_taken.extend(actions_taken)
    observation.available_actions.extend(state.available_actions)

    shown = observation.case
    shown.CopyFrom(cached_free_to_see(case_set, case.channel, len(case.rows)))
    add_reading = shown.readings.add
    for tool, segment in state.measurements:
        add_reading(tool=tool, segment=segment, value=case_set.reading(case.rows[segment - 1], case.channel, tool))
    shown.spent = total_price([case_set.tools[tool].price for tool, _ in state.measurements])


def free_to_see(case_set: CaseSet, channel: str, segments: int) -> pb.Case:
    """The part of an observation that is shown before anything is bought."""
    tools = [pb.CaseTool(name=t.name, price=t.price, accuracy=t.accuracy.get(channel)) for t in case_set.tools.values()]
    return pb.Case(channel=channel, segments=segments, tools=tools)
