"""What one connection of a load test sends, and how it judges each reply."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, cycle, islice

from agent_client.commands import encode_action, encoded_step, reset_command
from agent_client.load.verdicts import Verdict, is_right, varied_verdicts
from voiceenv.classic.actions import standard_steps
from voiceenv.classic.tasks import Task
from voiceenv.features import N_FEATURES
from voiceenv.rpc.wire import parse
from voiceenv.v1 import env_pb2, grader_pb2
from voiceenv.verdicts import CLASSIFY

_STEP_REWARDS = (0, 0.10, 0.10, 0.05, 0.05)  # Of the reset and the standard steps.


@dataclass
class Tally:
    items: int = 0  # Steps or trajectories that were answered rightly. Resets are not counted.
    episodes: int = 0
    wrong: int = 0
    errors: Counter[str] = field(default_factory=Counter)


def episode_scripts(tasks: Sequence[Task]) -> Iterator[tuple[Task, int, Verdict, list[bytes]]]:
    """Without end: a task, a new seed, a verdict, and the encoded actions."""
    verdicts = [
        (verdict, encode_action({"action_type": CLASSIFY, **verdict._asdict()})) for verdict in varied_verdicts()
    ]
    steps = {task: [encode_action({"action_type": name}) for name in standard_steps(task)] for task in tasks}
    return (
        (task, seed, verdict, [*steps[task], encoded])
        for task, seed, (verdict, encoded) in zip(cycle(tasks), count(), cycle(verdicts))
    )


class EnvLoadWorker:
    """Keeps `size` episodes going, with one command for each in every message."""

    method = "Play"

    def __init__(self, size: int, scripts: Iterator[tuple[Task, int, Verdict, list[bytes]]], tally: Tally) -> None:
        self.size, self._scripts, self._tally = size, scripts, tally
        self._players = [self._player() for _ in range(size)]
        self._commands = [next(player) for player in self._players]

    def request(self) -> bytes:
        return b"".join(self._commands)

    def judge(self, reply: bytes) -> None:
        results = parse(env_pb2.PlayResponse, reply).results
        if len(results) != self.size:
            self._tally.wrong += self.size
            return
        self._commands = [player.send(result) for player, result in zip(self._players, results[:], strict=True)]

    def _player(self) -> Generator[bytes, env_pb2.Result, None]:
        tally = self._tally
        for task, seed, verdict, actions in self._scripts:
            result = yield reset_command(task.name, seed)
            for step in range(len(actions) + 1):
                if not result.HasField("transition"):
                    tally.errors[result.error.reason] += 1
                    break
                transition = result.transition
                observation, last = transition.observation, step == len(actions)
                if last:
                    outcome = transition.outcome
                    paid = transition.reward == outcome.grade.reward
                    paid = paid and is_right(outcome.grade, task, verdict, outcome.true_label)
                else:
                    paid = transition.reward == _STEP_REWARDS[step]
                seen = observation.step_number == step and len(observation.features) == N_FEATURES
                if not (paid and seen and transition.done == last):
                    tally.wrong += 1
                    break
                tally.items += step > 0
                tally.episodes += last
                if not last:
                    result = yield encoded_step(transition.episode, actions[step])


def trajectory_scripts(tasks: Sequence[Task]) -> Iterator[tuple[Task, Verdict, int, bytes]]:
    """Without end: a task, a verdict, the true label, and the encoded trajectory."""
    scripts = []
    for number, (task, verdict) in enumerate(zip(cycle(tasks), varied_verdicts())):
        truth = number // len(tasks) % 2
        trajectory = grader_pb2.Trajectory(
            task_name=task.name, actions=[*standard_steps(task), CLASSIFY], verdict=verdict._asdict(), true_label=truth
        )
        scripts.append((task, verdict, truth, grader_pb2.GradeRequest(trajectories=[trajectory]).SerializeToString()))
    return cycle(scripts)


class GraderLoadWorker:
    method = "GradeStream"

    def __init__(self, size: int, scripts: Iterator[tuple[Task, Verdict, int, bytes]], tally: Tally) -> None:
        self.size, self._scripts, self._tally = size, scripts, tally
        self._sent: list[tuple[Task, Verdict, int, bytes]] = []

    def request(self) -> bytes:
        self._sent = list(islice(self._scripts, self.size))
        return b"".join([script[-1] for script in self._sent])

    def judge(self, reply: bytes) -> None:
        tally, results = self._tally, parse(grader_pb2.GradeStreamResponse, reply).results
        if len(results) != self.size:
            tally.wrong += self.size
            return
        for (task, verdict, truth, _), result in zip(self._sent, results[:], strict=True):
            if result.HasField("error"):
                tally.errors[result.error.reason] += 1
            elif is_right(result.grade, task, verdict, truth):
                tally.items += 1
                tally.episodes += 1
            else:
                tally.wrong += 1
