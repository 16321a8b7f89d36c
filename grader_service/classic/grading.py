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
_CACHED_FINDINGS = 16384

# All that a grade needs of a verdict, apart from its confidence: the label, whether it is right, and what the reasoning
# concludes and cites.
_Claim = tuple[int, bool, tuple[int | None, frozenset[str]]]


class _Findings(NamedTuple):
    """What an episode earns whatever its confidence is. Many episodes share one."""

    task: Task
    mode: str
    components: Components
    time_penalty: float
    penalty: float
    fields: bytes  # An encoded Grade that holds these.


def score(task: Task, components: Components, calibration: float, time_penalty: float) -> float:
    """The weighted sum of the components, times the task's multiplier, less the time penalty, within its bounds.

    The component `confidence_calibration` is passed apart, since it alone changes with the confidence.
    """
    weights = task.weights
    # The order of these additions decides the last digit of a score, so it is part of the frozen rules.
    weighted_sum = (
        weights.correctness * components.correctness
        + weights.trajectory_quality * components.trajectory_quality
        + weights.feature_utilization * components.feature_utilization
        + weights.reasoning_consistency * components.reasoning_consistency
        + weights.action_ordering * components.action_ordering
        + weights.confidence_calibration * calibration
    )
    return min(CEILING, max(FLOOR, weighted_sum * task.multiplier - time_penalty))


def grade_classic(trajectory: pb.Trajectory, grade: pb.Grade) -> None:
    """Fill in `grade`, or raise an error that says what is wrong with the trajectory."""
    verdict, claim, true_label = None, None, trajectory.true_label
    if trajectory.HasField("verdict"):
        verdict = read_verdict(trajectory.verdict)
        claim = verdict.label, verdict.label == true_label, read_reasoning(verdict.reasoning)
    history = tuple(trajectory.actions[: MAX_STEPS + 1])  # One action too many is enough to reject the history.
    task, mode, components, time_penalty, penalty, fields = _findings(
        trajectory.task_name, trajectory.reward_mode, trajectory.rules_version, history, claim
    )
    grade.MergeFromString(fields)
    earned_score, earned_skill = FLOOR, NO_VERDICT_SKILL
    if verdict:
        correct = verdict.label == true_label
        calibration = rules.bounded(rules.confidence_calibration(verdict.confidence, correct))
        earned_score = score(task, components, calibration, time_penalty)
        earned_skill = skill(verdict, true_label) - time_penalty
        grade.components.confidence_calibration = calibration
        grade.success = correct and earned_score >= task.expected_score[0] - _ROUNDING
    grade.score, grade.skill = earned_score, earned_skill
    grade.reward = rewards.last_reward(mode, earned_score, earned_skill, penalty)


@lru_cache(_CACHED_FINDINGS)
def _findings(task_name: str, mode: str, rules_version: int, history: History, claim: _Claim | None) -> _Findings:
    task = task_named(task_name)
    try:
        check_history(task, history)
    except ActionError as error:
        raise illegal_actions(error) from None
    check_ending(history, claim is not None)
    mode = reward_mode(mode)
    check_rules_version(rules_version, task.rules_version)

    extra_steps = rules.extra_steps(task, history)
    correct, consistency, time_penalty, penalties = False, 0.0, 0.0, {}
    if claim:
        label, correct, (conclusion, cited) = claim
        consistency = rules.reasoning_consistency(label, conclusion, cited, rules.gathered(history))
        time_penalty = round(REALTIME_STEP_COST * extra_steps, 2)
        if mode == SHAPED:
            penalties = rewards.verdict_penalties(task, history[:-1], conclusion == 1 - label)
    components = Components(
        correctness=rules.bounded(correct),
        confidence_calibration=rules.bounded(0),  # It stays so only if there is no verdict.
        trajectory_quality=rules.bounded(rules.trajectory_quality(task, history)),
        feature_utilization=rules.bounded(rules.feature_utilization(task, history)),
        reasoning_consistency=rules.bounded(consistency),
        action_ordering=rules.bounded(rules.action_ordering(history)),
    )
    fields = pb.Grade(
        correct=correct,
        components=components._asdict(),
        weights=task.weights._asdict(),
        time_penalty=time_penalty,
        extra_steps=extra_steps,
        penalties=[pb.RewardPart(reason=reason, amount=amount) for reason, amount in penalties.items()],
        rules_version=task.rules_version,
    )
    return _Findings(task, mode, components, time_penalty, rewards.total(penalties), fields.SerializeToString())
