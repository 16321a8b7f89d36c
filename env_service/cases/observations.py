"""What an observation of the case game shows. Of the case, that is the channel, the length and the readings bought."""

from env_service.cases.assembly import Case
from env_service.cases.episodes import CaseState
from voiceenv.cases.actions import total_price
from voiceenv.dataset.case_sets.reading import CaseSet
from voiceenv.v1 import observation_pb2 as pb


def free_to_see(case_set: CaseSet, channel: str, segments: int) -> pb.Case:
    """The part of an observation that is shown before anything is bought."""
    tools = [pb.CaseTool(name=t.name, price=t.price, accuracy=t.accuracy.get(channel)) for t in case_set.tools.values()]
    return pb.Case(channel=channel, segments=segments, tools=tools)


def outline(case_set: CaseSet, task_name: str, free: pb.Case, state: CaseState, observation: pb.Observation) -> None:
    """Fill in all of `observation` but the readings' values. This much is the same in many episodes."""
    actions_taken = state.actions_taken
    observation.task_name = task_name
    observation.step_number = len(actions_taken)
    observation.actions_taken.extend(actions_taken)
    observation.available_actions.extend(state.available_actions)

    shown = observation.case
    shown.CopyFrom(free)
    for name, segment in state.measurements:
        shown.readings.add(tool=name, segment=segment)
    shown.spent = total_price([case_set.tools[name].price for name, _ in state.measurements])


def add_values(case_set: CaseSet, case: Case, state: CaseState, observation: pb.Observation) -> None:
    """Give each reading of an outline its value, unless the tool could not measure that segment."""
    for reading, (tool, segment) in zip(observation.case.readings[:], state.measurements, strict=True):
        value = case_set.reading(case.rows[segment - 1], case.channel, tool)
        if value is not None:
            reading.value = value
