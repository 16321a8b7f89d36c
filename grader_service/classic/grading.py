"""How a classic episode is graded."""

from functools import lru_cache
from typing import NamedTuple

from grader_service.classic import components as rules
from grader_service.classic.reasoning import read_reasoning
from grader_service.trajectories import check_ending, illegal_actions
from voiceenv.classic import rewards
from voiceenv.classic.actions import History, check_history
from voiceenv.classic.rewards import CEILING, FLOOR
from voiceenv.classic.tasks import MAX_STEPS, REALTIME_STEP_COST, Components, Task, task_named
from voiceenv.errors import ActionError
from voiceenv.reward_modes import SHAPED, reward_mode
from voiceenv.rpc.wire import check_rules_version
from voiceenv.v1 import grader_pb2 as pb
from voiceenv.verdicts import NO_VERDICT_SKILL, read_verdict, skill

_ROUNDING = 1e-12  # A score that exact arithmetic would put on the threshold is a success.
_CACHED_HISTORIES = 16384


class _Investigation(NamedTuple):
    """A legal history, and what it earns whatever the verdict is."""

    task: Task
    gathered: frozenset[str]
    trajectory_quality: float
    feature_utilization: float
    action_ordering: float
    extra_steps: int
    time_penalty: float


def score(task: Task, components: Components, time_penalty: float) -> float:
    """The weighted sum of the components, times the task's multiplier, less the time penalty, within its bounds."""
    weights = task.weights
    # The order of these additions decides the last digit of a score, so it is part of the frozen rules.
    weighted_sum = (
        weights.correctness * components.correctness
        + weights.trajectory_quality * components.trajectory_quality
        + weights.feature_utilization * components.feature_utilization
        + weights.reasoning_consistency * components.reasoning_consistency
        + weights.action_ordering * components.action_ordering
        + weights.confidence_calibration * components.confidence_calibration
    )
    return min(CEILING, max(FLOOR, weighted_sum * task.multiplier - time_penalty))


def grade_classic(trajectory: pb.Trajectory, grade: pb.Grade) -> None:
    """Fill in `grade`, or raise an error that says what is wrong with the trajectory."""
    verdict = read_verdict(trajectory.verdict) if trajectory.HasField("verdict") else None
    history = tuple(trajectory.actions[: MAX_STEPS + 1])  # One action too many is enough to reject the history.
    investigation = _investigation(trajectory.task_name, history, verdict is not None)
    task, mode = investigation.task, reward_mode(trajectory.reward_mode)
    check_rules_version(trajectory.rules_version, task.rules_version)

    correct, calibration, consistency, penalties = False, 0.0, 0.0, {}
    if verdict:
        conclusion, cited = read_reasoning(verdict.reasoning)
        correct = verdict.label == trajectory.true_label
        calibration = rules.confidence_calibration(verdict.confidence, correct)
        consistency = rules.reasoning_consistency(verdict.label, conclusion, cited, investigation.gathered)
        if mode == SHAPED:
            penalties = _verdict_penalties(task, history[:-1], conclusion == 1 - verdict.label)
    components = Components(
        correctness=rules.bounded(correct),
        confidence_calibration=rules.bounded(calibration),
        trajectory_quality=investigation.trajectory_quality,
        feature_utilization=investigation.feature_utilization,
        reasoning_consistency=rules.bounded(consistency),
        action_ordering=investigation.action_ordering,
    )
    time_penalty = investigation.time_penalty
    earned_score = score(task, components, time_penalty) if verdict else FLOOR
    earned_skill = skill(verdict, trajectory.true_label) - time_penalty if verdict else NO_VERDICT_SKILL

    grade.CopyFrom(_task_fields(task))
    grade.score, grade.skill, grade.correct = earned_score, earned_skill, correct
    grade.reward = rewards.last_reward(mode, earned_score, earned_skill, rewards.total(penalties))
    grade.success = correct and earned_score >= task.expected_score[0] - _ROUNDING
    grade.time_penalty, grade.extra_steps = time_penalty, investigation.extra_steps
    parts = grade.components
    for name, value in zip(Components._fields, components, strict=True):
        setattr(parts, name, value)
    for reason, amount in penalties.items():
        grade.penalties.add(reason=reason, amount=amount)


_verdict_penalties = lru_cache(_CACHED_HISTORIES)(rewards.verdict_penalties)


@lru_cache(_CACHED_HISTORIES)
def _investigation(task_name: str, history: History, has_verdict: bool) -> _Investigation:
    task = task_named(task_name)
    try:
        check_history(task, history)
    except ActionError as error:
        raise illegal_actions(error) from None
    check_ending(history, has_verdict)
    extra_steps = rules.extra_steps(task, history)
    return _Investigation(
        task=task,
        gathered=rules.gathered(history),
        trajectory_quality=rules.bounded(rules.trajectory_quality(task, history)),
        feature_utilization=rules.bounded(rules.feature_utilization(task, history)),
        action_ordering=rules.bounded(rules.action_ordering(history)),
        extra_steps=extra_steps,
        time_penalty=round(REALTIME_STEP_COST * extra_steps, 2) if has_verdict else 0,
    )


@lru_cache
def _task_fields(task: Task) -> pb.Grade:
    return pb.Grade(weights=task.weights._asdict(), rules_version=task.rules_version)
