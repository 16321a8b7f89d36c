"""What each step of a classic episode pays."""

from voiceenv.classic.actions import ANALYZE, EVIDENCE, SPECTRAL, TEMPORAL, History
from voiceenv.classic.tasks import REALTIME_FREE_STEPS, Task
from voiceenv.reward_modes import SKILL

FLOOR, CEILING = 0.05, 0.95  # Every score and every shaped reward lies between these.
BONUS = 0.05
VERDICT_PENALTY = 0.10

Parts = dict[str, float]  # The amount that is paid for each reason.

EXPLANATIONS = {
    "new_evidence": "a kind of evidence, for the first time",
    "gathers_first": "the first action gathers evidence",
    "both_feature_kinds": "temporal and spectral are now both known",
    "first_analysis": "the first analysis that has evidence to work on",
    "repeat": "the same action twice in a row",
    "floor": "lent to reach the floor of 0.05, and taken back from the last reward",
    "no_evidence": "a verdict with no evidence",
    "contradiction": "the reasoning contradicts the label",
    "floor_debt": "what the floor lent to earlier steps",
}


def total(parts: Parts) -> float:
    return round(sum(parts.values()), 2)  # Every part is whole hundredths.


def step_parts(task: Task, history: History) -> Parts:
    """What the last action of `history` pays in mode shaped, when the episode goes on after it."""
    *before, action = history
    gathered = EVIDENCE.keys() & before
    is_new = action in EVIDENCE and action not in gathered
    parts = {}
    if not task.realtime or len(history) <= REALTIME_FREE_STEPS:
        if is_new:
            parts["new_evidence"] = BONUS
        if is_new and not before:
            parts["gathers_first"] = BONUS
        if is_new and action in (TEMPORAL, SPECTRAL) and gathered & {TEMPORAL, SPECTRAL}:
            parts["both_feature_kinds"] = BONUS
        if action == ANALYZE and gathered and ANALYZE not in before[min(map(before.index, gathered)) :]:
            parts["first_analysis"] = BONUS
    if before and action == before[-1]:
        parts["repeat"] = -BONUS
    if total(parts) < FLOOR:
        parts["floor"] = round(FLOOR - total(parts), 2)
    return parts


def verdict_penalties(task: Task, before: History, contradicts: bool) -> Parts:
    """What mode shaped takes from the reward of a verdict given after the steps `before`."""
    debt = sum(step_parts(task, before[: step + 1]).get("floor", 0) for step in range(len(before)))
    penalties = {
        "no_evidence": 0 if EVIDENCE.keys() & before else VERDICT_PENALTY,
        "contradiction": VERDICT_PENALTY if contradicts else 0,
        "floor_debt": round(debt, 2),
    }
    return {reason: amount for reason, amount in penalties.items() if amount}


def last_reward(mode: str, score: float, skill: float, penalty: float) -> float:
    return skill if mode == SKILL else max(FLOOR, score - penalty)
