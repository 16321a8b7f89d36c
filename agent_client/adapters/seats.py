"""Episodes side by side, moved on by numbered actions. The single and the vector Gymnasium env both play on this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from numpy.typing import NDArray

from agent_client.adapters.encoding import ACTIONS, action_mask
from agent_client.commands import forfeit_command, reset_command, step_command
from agent_client.session import Session
from agent_client.transports import StrPath, open_transport
from voiceenv.classic.actions import CLASSIFY, History, check_action
from voiceenv.classic.rewards import reward_mode
from voiceenv.classic.tasks import task_named
from voiceenv.errors import ActionError, RequestError, VoiceEnvError, quoted
from voiceenv.limits import MAX_STEPS
from voiceenv.v1 import env_pb2 as pb

_REFUSALS = 6  # The last forfeits. A refusal uses no step, so a policy that repeats one would never finish.
_DRAWN_SEEDS = 2**53  # As many as the server draws from.


@dataclass(slots=True)
class Seat:
    """An episode at one moment. A move makes a new seat, so one that fails leaves the old as it was."""

    transition: pb.Transition
    seed: int
    available: History
    refusals: int = 0
    refused: bool = False  # Whether the last action was.

    @property
    def reward(self) -> float:
        return 0.0 if self.refused and self.available else self.transition.reward

    @property
    def terminated(self) -> bool:
        return not self.available and not self.transition.outcome.truncated

    @property
    def truncated(self) -> bool:
        return not self.available and self.transition.outcome.truncated

    @property
    def mask(self) -> NDArray[np.int8]:
        return action_mask(self.available)

    def outcome(self) -> dict[str, Any]:
        """What the last `info` adds. Each key has one type, because vector envs stack them into arrays."""
        if self.available:
            return {}
        outcome = self.transition.outcome
        grade = outcome.grade
        return {
            "skill": grade.skill,
            "score": grade.score,
            "correct": grade.correct,
            "success": grade.success,
            "true_label": outcome.true_label,
            "sample_id": outcome.sample_id,
            "seed": self.seed,
            **({"clip": dict(outcome.clip)} if outcome.clip else {}),
        }

    def info(self) -> dict[str, Any]:
        return {"action_mask": self.mask.copy(), "refused": self.refused, **self.outcome()}


class Seats:
    def __init__(
        self,
        count: int,
        task_name: str,
        *,
        target: str | None = None,
        data: StrPath | None = None,
        split: str = "train",
        reward: str = "shaped",
        fingerprint: str | None = None,
        include_clip: bool = False,
        token: str | None = None,
        ca_file: StrPath | None = None,
        timeout: float | None = None,
    ) -> None:
        self._task_name, self._setup = task_named(task_name).name, (split, reward_mode(reward), fingerprint)
        self._include_clip = bool(include_clip)
        self._session = Session(open_transport(target, data, token, ca_file), timeout)
        self._seats: dict[int, Seat] = {}
        self._count = count
        self._drawn: dict[int, int] = {}  # Seeds not yet played: a call that fails must not skip one.
        self._generators: dict[int, np.random.Generator] = {}

    def current(self) -> list[Seat]:
        if len(self._seats) < self._count:
            raise RequestError("there is no episode yet; call reset() first", "INVALID_EPISODE", "episode")
        return [self._seats[index] for index in range(self._count)]

    def draw_from(self, index: int, generator: np.random.Generator) -> None:
        """Take this seat's unnamed seeds from `generator`."""
        if self._generators.get(index) is not generator:
            self._generators[index] = generator
            self._drawn.pop(index, None)

    def reset(self, seeds: dict[int, int | None]) -> None:
        """Start an episode at each seat named. A seed picks that episode, and seeds the draws of those that follow."""
        chosen = {index: self._next_seed(index) if seed is None else seed for index, seed in seeds.items()}
        self._begin(chosen, self._play([self._reset_command(seed) for seed in chosen.values()]))
        for index, seed in seeds.items():
            if seed is not None:
                self.draw_from(index, seeding.np_random(int(seed))[0])

    def step(self, actions: Sequence[Any], *, restart_ended: bool = False, restart_ending: bool = False) -> list[Seat]:
        """Play one action at each seat, all in one message, and return what each led to.

        `restart_ended` starts an episode in place of the action where one was over. `restart_ending` starts one after
        the action where that ends it, and leaves it in `current()`.
        """
        seats = self.current()
        commands: dict[int, bytes] = {}
        restarts: dict[int, int] = {}
        for index, (seat, number) in enumerate(zip(seats, actions, strict=True)):
            if restart_ended and not seat.available:
                restarts[index] = self._next_seed(index)
                continue
            action = _numbered(number)
            if action["action_type"] in seat.available:
                commands[index] = step_command(seat.transition.episode, action, self._include_clip)
                seats[index] = Seat(seat.transition, seat.seed, seat.available, seat.refusals) if seat.refused else seat
                ends = action["action_type"] == CLASSIFY or seat.transition.observation.step_number == MAX_STEPS - 1
            else:
                if not seat.available:
                    check_action(action["action_type"], seat.available)
                seats[index] = Seat(seat.transition, seat.seed, seat.available, seat.refusals + 1, refused=True)
                if ends := seat.refusals + 1 == _REFUSALS:
                    commands[index] = forfeit_command(seat.transition.episode, self._include_clip)
            if ends and restart_ending:
                restarts[index] = self._next_seed(index)

        transitions = self._play([*commands.values(), *map(self._reset_command, restarts.values())])
        for index, transition in zip(commands, transitions, strict=False):
            seat = seats[index]
            seats[index] = Seat(transition, seat.seed, _available(transition), seat.refusals, seat.refused)
        self._seats = dict(enumerate(seats))
        self._begin(restarts, transitions[len(commands) :])
        return self.current() if restart_ended else seats

    def close(self) -> None:
        self._session.close()

    def _next_seed(self, index: int) -> int:
        if index not in self._drawn:
            if index not in self._generators:
                self._generators[index] = np.random.default_rng()
            self._drawn[index] = int(self._generators[index].integers(_DRAWN_SEEDS))
        return self._drawn[index]

    def _reset_command(self, seed: int) -> bytes:
        return reset_command(self._task_name, seed, *self._setup)

    def _begin(self, indices: Iterable[int], starts: Sequence[pb.Transition]) -> None:
        for index, start in zip(indices, starts, strict=True):
            self._seats[index] = Seat(start, start.setup.seed, _available(start))
            self._drawn.pop(index, None)

    def _play(self, commands: Sequence[bytes]) -> list[pb.Transition]:
        transitions = []
        for result in self._session.play(commands):
            if isinstance(result, VoiceEnvError):
                raise result
            transitions.append(result)
        return transitions


def _available(transition: pb.Transition) -> History:
    return tuple(transition.observation.available_actions[:])


def _numbered(number: object) -> dict[str, Any]:
    if hasattr(number, "tolist"):  # A scalar of NumPy or PyTorch.
        number = number.tolist()
    if type(number) is not int or not 0 <= number < len(ACTIONS):
        message = f"the action is {quoted(number)}; it must be an integer from 0 to {len(ACTIONS) - 1}"
        raise ActionError(message, field="action")
    return ACTIONS[number]
