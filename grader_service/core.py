"""Trajectories in, grades out. Pure: no dataset, no network, no state but a bounded cache."""

from functools import lru_cache
from typing import NamedTuple

from grader_service.classic import components as rules
from grader_service.classic.reasoning import read_reasoning
from voiceenv.classic import rewards
from voiceenv.classic.actions import CLASSIFY, History, check_history, read_verdict
from voiceenv.classic.rewards import CEILING, FLOOR
from voiceenv.classic.tasks import REALTIME_STEP_COST, Components, task_named
from voiceenv.errors import RequestError, VoiceEnvError
from voiceenv.limits import MAX_STEPS, RULES_VERSION
from voiceenv.rpc.wire import check_batch, check_rules_version, error_to_wire, parse
from voiceenv.v1 import grader_pb2 as pb

_ROUNDING = 1e-12  # A score that is on the bar by exact arithmetic is a success.


class _Appraisal(NamedTuple):
    """All of a grade that does not depend on the confidence."""

    fields: bytes  # Of a Grade.
    mode: str
    weighted_sum: float  # Of the other five components.
    calibration_weight: float
    multiplier: float
    time_penalty: float
    penalty: float
    bar: float


def grade_batch(request: bytes) -> tuple[bytes, int, list[str]]:
    """The GradeResponse to a GradeRequest (the stream's are alike), its length, and the reasons of its errors."""
    trajectories = parse(pb.GradeRequest, request).trajectories
    check_batch(len(trajectories), "trajectories")
    response = pb.GradeResponse()
    add, refusals = response.results.add, []
    for trajectory in trajectories[:]:
        result = add()
        try:
            _grade(trajectory, result.grade)
        except VoiceEnvError as error:
            result.error.CopyFrom(error_to_wire(error))
            refusals.append(error.reason)
    return response.SerializeToString(), len(trajectories), refusals


def _grade(trajectory: pb.Trajectory, grade: pb.Grade) -> None:
    truth = trajectory.true_label
    if truth != 1 and (truth or not trajectory.HasField("true_label")):
        raise RequestError(f"true_label is {truth or 'missing'}; it must be 0 (real) or 1 (fake)", field="true_label")
    # One action too many is enough to refuse the history.
    history = tuple(trajectory.actions[: MAX_STEPS + 1])
    game = trajectory.task_name, trajectory.reward_mode, trajectory.rules_version, history
    if not trajectory.HasField("verdict"):
        grade.MergeFromString(_appraise(game, None, False, (None, frozenset())).fields)
        return

    label, confidence, reasoning = read_verdict(trajectory.verdict)
    correct = label == truth
    appraisal = _appraise(game, label, correct, read_reasoning(reasoning))
    fields, mode, weighted_sum, calibration_weight, multiplier, time_penalty, penalty, bar = appraisal
    calibration = rules.bounded(rules.confidence_calibration(confidence, correct))
    score = min(CEILING, max(FLOOR, (weighted_sum + calibration_weight * calibration) * multiplier - time_penalty))
    skill = rules.skill(label, confidence, truth) - time_penalty
    grade.MergeFromString(fields)
    grade.components.confidence_calibration = calibration
    grade.score = score
    grade.skill = skill
    grade.reward = rewards.last_reward(mode, score, skill, penalty)
    grade.success = correct and score >= bar


@lru_cache(maxsize=16384)
def _appraise(
    game: tuple[str, str, int, History], label: int | None, correct: bool, reading: tuple[int | None, frozenset[str]]
) -> _Appraisal:
    task_name, mode, rules_version, history = game
    check_rules_version(rules_version)
    task, mode = task_named(task_name), rewards.reward_mode(mode)
    try:
        check_history(task, history)
    except VoiceEnvError as error:
        raise RequestError(f"the actions are no legal episode: {error}", "INVALID_EPISODE", "actions") from None
    if (CLASSIFY in history) != (label is not None):
        message = f'the actions must end with "{CLASSIFY}" when there is a verdict, and only then'
        raise RequestError(message, "INVALID_EPISODE", "actions" if label is not None else "verdict")

    shares = Components(
        correctness=correct,
        confidence_calibration=0,  # As it stays with no verdict.
        trajectory_quality=rules.trajectory_quality(task, history),
        feature_utilization=rules.feature_utilization(task, history),
        reasoning_consistency=0 if label is None else rules.reasoning_consistency(label, *reading, history),
        action_ordering=rules.action_ordering(history),
    )
    components = Components(*map(rules.bounded, shares))
    grade = pb.Grade(
        correct=correct,
        components=components._asdict(),
        weights=task.weights._asdict(),
        extra_steps=rules.extra_steps(task, history),
        rules_version=RULES_VERSION,
    )
    penalties = {}
    if label is None:
        grade.score, grade.skill = FLOOR, rules.NO_VERDICT_SKILL
        grade.reward = rewards.last_reward(mode, grade.score, grade.skill, 0)
    else:
        grade.time_penalty = round(REALTIME_STEP_COST * grade.extra_steps, 2)
        if mode == rewards.SHAPED:
            penalties = rewards.verdict_penalties(task, history[:-1], contradicts=reading[0] == 1 - label)
    grade.penalties.extend(pb.RewardPart(reason=reason, amount=amount) for reason, amount in penalties.items())

    weighted_sum = 0.0
    for weight, component in zip(task.weights._replace(confidence_calibration=0), components, strict=True):
        weighted_sum += weight * component  # Not sum(), which rounds another way from Python 3.12 on.
    return _Appraisal(
        grade.SerializeToString(),
        mode,
        weighted_sum,
        task.weights.confidence_calibration,
        task.multiplier,
        grade.time_penalty,
        rewards.total(penalties),
        task.expected_score[0] - _ROUNDING,
    )
