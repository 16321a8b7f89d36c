"""Hands each trajectory to its game's grader. It needs no dataset, no network and no state."""

from grader_service.cases.grading import grade_case
from grader_service.classic.grading import grade_classic
from voiceenv.cases.tasks import BUILT_IN_TASKS as BUILT_IN_CASE_TASKS
from voiceenv.errors import RequestError
from voiceenv.rpc.wire import check_batch, error_to_wire, parse, reportable
from voiceenv.v1 import grader_pb2 as pb


def grade_batch(request: bytes) -> tuple[bytes, int, list[str]]:
    """Returns the encoded GradeResponse, its number of results, and the reasons of its errors.

    The stream's request and response have the same fields as GradeRequest and GradeResponse.
    """
    trajectories = parse(pb.GradeRequest, request).trajectories
    check_batch(len(trajectories), "trajectories")
    response = pb.GradeResponse()
    error_reasons = []
    for trajectory in trajectories[:]:
        result = response.results.add()
        try:
            _grade(trajectory, result.grade)
        except Exception as error:  # Whatever goes wrong with one trajectory, the others get their grades.
            result.error.CopyFrom(error_to_wire(reportable(error)))
            error_reasons.append(result.error.reason)
    return response.SerializeToString(), len(trajectories), error_reasons


def _grade(trajectory: pb.Trajectory, grade: pb.Grade) -> None:
    true_label = trajectory.true_label if trajectory.HasField("true_label") else "missing"
    if true_label not in (0, 1):
        raise RequestError(f"true_label is {true_label}; it must be 0 (real) or 1 (fake)", field="true_label")
    # Users name their own case tasks, so the grader knows a case by its record.
    if trajectory.HasField("case") or trajectory.task_name in BUILT_IN_CASE_TASKS:
        grade_case(trajectory, grade)
    else:
        grade_classic(trajectory, grade)
