"""The components of a score. Each is given here from 0 to 1, before `bounded` is applied."""

from voiceenv.classic.actions import ANALYZE, COMPARISON, EVIDENCE, SPECTRAL, TEMPORAL, History
from voiceenv.classic.tasks import REALTIME_FREE_STEPS, Task


def bounded(x: float) -> float:
    """0.05 + 0.9x, in a form that gives exactly 0.05 and 0.95 at the ends."""
    return (5 + 90 * x) / 100


def confidence_calibration(confidence: float, correct: bool) -> float:
    return 1 - (confidence - correct) * (confidence - correct)


def gathered(history: History) -> frozenset[str]:
    return frozenset(EVIDENCE[action] for action in history if action in EVIDENCE)


def wasted_steps(task: Task, history: History) -> int:
    """The number of steps that showed nothing new."""
    wasted = 0
    for step, action in enumerate(history):
        before = history[:step]
        if action in EVIDENCE:
            wasted += action in (before[-1:] if task.noise else before)
        elif action == ANALYZE:
            wasted += not before or before[-1] == ANALYZE
    return wasted


def trajectory_quality(task: Task, history: History) -> float:
    firsts = [history.index(request) for request in EVIDENCE if request in history]
    if not firsts:
        return 0
    analysed = task.realtime or ANALYZE in history[max(firsts) :]
    return max(0, 0.5 + 0.5 * analysed - 0.25 * wasted_steps(task, history))


def feature_utilization(task: Task, history: History) -> float:
    return min(1, len(gathered(history)) / (REALTIME_FREE_STEPS if task.realtime else len(EVIDENCE)))


def action_ordering(history: History) -> float:
    requests = [action for action in history if action in (TEMPORAL, SPECTRAL, COMPARISON)]
    if not requests:
        return 0
    return 1 - 0.5 * (requests[0] == COMPARISON) - 0.5 * (history[0] == ANALYZE)


def reasoning_consistency(label: int, conclusion: int | None, cited: frozenset[str], shown: frozenset[str]) -> float:
    """`shown` is the evidence that was gathered. Empty text concludes nothing and cites nothing, so it gets 0."""
    if conclusion == 1 - label:
        return 0
    return 0.5 * (conclusion == label) + 0.5 * bool(cited and cited <= shown)


def extra_steps(task: Task, history: History) -> int:
    return max(0, len(history) - REALTIME_FREE_STEPS) if task.realtime else 0
