"""Everything about a point in an episode that does not depend on its seed, worked out and encoded once."""

from env_service.classic.episodes import SEED_BYTES, EpisodeState
from env_service.classic.hints import hint
from env_service.dataset_store import Version
from voiceenv.classic import rewards
from voiceenv.classic.actions import ANALYZE, CLASSIFY, EVIDENCE, History
from voiceenv.limits import RULES_VERSION
from voiceenv.rpc.wire import tag, varint
from voiceenv.v1 import env_pb2, grader_pb2, observation_pb2

_EPISODE = tag(env_pb2.Transition, "episode")


class Position:
    __slots__ = (
        "after_seed",
        "analysed",
        "before_seed",
        "classified",
        "dataset",
        "done",
        "instruments",
        "labels",
        "looks",
        "observation",
        "order",
        "setup",
        "shown",
        "trajectory",
    )

    def __init__(self, course: EpisodeState, version: Version) -> None:
        task, history = course.task, course.history
        self.dataset = version.dataset
        self.order = version.order(course.split)
        self.instruments = version.instruments(task.condition)
        self.labels = version.dataset.conditions[task.condition].labels.data
        self.done = not course.available_actions
        self.classified = CLASSIFY in history

        # A look is a reading that the observation needs: its step and noise level. Without noise, one serves for all.
        shown = _last_requests(history)
        analysed = _last_requests(history[: _last_step(history, ANALYZE)])
        steps = sorted({*shown, *analysed} - {0})
        self.looks = [(step, task.noise[step - 1]) for step in steps] if task.noise else [(0, 0.0)][: len(steps)]
        # For each kind of evidence, its place in the looks, from 1; 0 if it was not asked for.
        place = {0: 0} | {step: steps.index(step) + 1 if task.noise else 1 for step in steps}
        self.shown = tuple(place[step] for step in shown)
        self.analysed = tuple(place[step] for step in analysed) if ANALYZE in history else None

        self.observation = observation_pb2.Observation(
            task_name=task.name,
            difficulty=task.difficulty,
            step_number=len(history),
            hint=hint(course),
            available_actions=course.available_actions,
            actions_taken=history,
        ).SerializeToString()

        # The fields of a Transition on either side of the seed, which starts `episode`.
        encoded = course.encode()
        self.before_seed = _EPISODE + varint(SEED_BYTES + len(encoded))
        self.after_seed = encoded + _progress(course).SerializeToString()

        self.setup = self.trajectory = b""
        if self.done:
            self.trajectory = grader_pb2.Trajectory(
                task_name=task.name, actions=history, reward_mode=course.reward_mode, rules_version=RULES_VERSION
            ).SerializeToString()
        elif not history:
            self.setup = env_pb2.Setup(
                split=course.split,
                reward_mode=course.reward_mode,
                dataset_fingerprint=course.fingerprint,
                rules_version=RULES_VERSION,
            ).SerializeToString()


def _last_step(history: History, action: str) -> int:
    """From 1; 0 if it was never taken."""
    return len(history) - history[::-1].index(action) if action in history else 0


def _last_requests(history: History) -> list[int]:
    return [_last_step(history, request) for request in EVIDENCE]


def _progress(course: EpisodeState) -> env_pb2.Transition:
    if not course.available_actions:
        return env_pb2.Transition(done=True)  # The last reward is the grader's to give.
    if course.reward_mode != rewards.SHAPED or not course.history:
        return env_pb2.Transition()
    parts = rewards.step_parts(course.task, course.history)
    explained = [grader_pb2.RewardPart(reason=reason, amount=amount) for reason, amount in parts.items()]
    return env_pb2.Transition(reward=rewards.total(parts), reward_parts=explained)
