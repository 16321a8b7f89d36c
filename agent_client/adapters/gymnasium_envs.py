"""The Gymnasium env, and the vector env that moves all its episodes with one message."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from agent_client.adapters.encoding import ACTIONS, HIGH, LOW, encode
from agent_client.adapters.seats import Seat, Seats
from voiceenv.classic.tasks import TASK_NAMES
from voiceenv.classic.text import render
from voiceenv.errors import ActionError, RequestError, SetupError, quoted, unknown

Vector = NDArray[np.float32]
Info = dict[str, Any]

_METADATA = {"render_modes": ["ansi"], "render_fps": 1}


def register() -> None:
    for task_name in TASK_NAMES:
        if (name := f"voiceenv/{task_name}-v0") not in gymnasium.registry:
            gymnasium.register(
                name,
                entry_point=f"{__name__}:{SingleEnv.__name__}",
                vector_entry_point=f"{__name__}:{BatchedEnv.__name__}",
                kwargs={"task_name": task_name},
            )


class SingleEnv(gymnasium.Env[Vector, Any]):
    metadata = _METADATA

    def __init__(self, task_name: str, *, render_mode: str | None = None, **options: Any) -> None:
        self.observation_space, self.action_space = _spaces()
        self.render_mode = _render_mode(render_mode)
        self._seats = Seats(1, task_name, **options)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Vector, Info]:
        _refuse_options(options)
        self._seats.draw_from(0, self.np_random)
        self._seats.reset({0: seed})
        super().reset(seed=None if seed is None else int(seed))
        (seat,) = self._seats.current()
        return _vectors([seat])[0], seat.info()

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, Info]:
        (seat,) = self._seats.step([action])
        return _vectors([seat])[0], seat.reward, seat.terminated, seat.truncated, seat.info()

    def action_masks(self) -> NDArray[np.bool_]:
        """The mask, by the name that sb3-contrib's MaskablePPO asks for."""
        return self._seats.current()[0].mask.astype(bool)

    def render(self) -> Any:
        return render(self._seats.current()[0].transition.observation) if self.render_mode else None

    def close(self) -> None:
        self._seats.close()


class BatchedEnv(VectorEnv[Vector, Any, Any]):
    """Gives what Gymnasium's SyncVectorEnv gives over as many SingleEnv."""

    def __init__(
        self,
        num_envs: int,
        task_name: str,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if isinstance(num_envs, bool) or not isinstance(num_envs, Integral) or num_envs < 1:
            raise SetupError(f"num_envs is {quoted(num_envs)}; it must be an integer from 1", field="num_envs")
        try:
            self.autoreset_mode: AutoresetMode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise SetupError(unknown("autoreset_mode", autoreset_mode, modes), field="autoreset_mode") from None
        self.num_envs = int(num_envs)
        self.metadata = {**_METADATA, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = _spaces()
        self.observation_space, self.action_space = (batch_space(space, self.num_envs) for space in _spaces())
        self.render_mode = _render_mode(render_mode)
        self._seats: Seats = Seats(self.num_envs, task_name, **options)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Vector, Info]:
        options = dict(options or {})
        chosen = np.ones(self.num_envs, bool)
        if "reset_mask" in options:
            chosen = np.array(options.pop("reset_mask"))
            if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
                raise RequestError(f"reset_mask must be {self.num_envs} booleans", field="reset_mask")
        _refuse_options(options)
        seeds = self._seeds(seed)
        self._seats.reset({index: seeds[index] for index in np.flatnonzero(chosen).tolist()})
        seats = self._seats.current()
        return _vectors(seats), self._stacked_info(seats, chosen)

    def step(self, actions: Any) -> tuple[Vector, Any, Any, Any, Info]:
        if (numbers := self._one_each(actions)) is None:
            raise ActionError(f"the actions are {quoted(actions)}; there must be {self.num_envs}", field="action")
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        moved = self._seats.step(
            numbers, restart_ended=self.autoreset_mode is AutoresetMode.NEXT_STEP, restart_ending=same_step
        )
        seats = self._seats.current()
        info = self._stacked_info(seats, np.ones(self.num_envs, bool))
        for index, seat in enumerate(moved if same_step else ()):
            if not seat.available:
                self._add_info(info, {"final_obs": _vectors([seat])[0], "final_info": seat.info()}, index)
        rewards = np.array([seat.reward for seat in moved])
        terminated, truncated = np.array([s.terminated for s in moved]), np.array([s.truncated for s in moved])
        return _vectors(seats), rewards, terminated, truncated, info

    def render(self) -> Any:
        return tuple(render(s.transition.observation) if self.render_mode else None for s in self._seats.current())

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "_seats"):  # Gymnasium also closes an env whose constructor failed.
            self._seats.close()

    def _seeds(self, seed: Any) -> list[Any]:
        if isinstance(seed, Integral) and not isinstance(seed, bool):
            return list(range(int(seed), int(seed) + self.num_envs))
        if seed is None:
            return [None] * self.num_envs
        if seeds := self._one_each(seed):
            return seeds
        raise RequestError(f"seed is {quoted(seed)}; it must be an integer or a list of {self.num_envs}", field="seed")

    def _one_each(self, values: Any) -> list[Any] | None:
        """A list, an array or a tensor as a list, if it has a value for each env."""
        values = values.tolist() if hasattr(values, "tolist") else values
        return list(values) if isinstance(values, (list, tuple, range)) and len(values) == self.num_envs else None

    def _stacked_info(self, seats: Sequence[Seat], present: NDArray[np.bool_]) -> Info:
        """What `_add_info` makes of each seat's `info()`, a column at a time where it can be, which is far quicker."""
        info: Info = {
            "action_mask": np.array([seat.mask for seat in seats]) * present[:, None],
            "_action_mask": present.copy(),
            "refused": np.array([seat.refused for seat in seats]) & present,
            "_refused": present.copy(),
        }
        ended = np.array([not seat.available for seat in seats]) & present
        outcomes = {index: seats[index].outcome() for index in np.flatnonzero(ended).tolist()}
        for key, example in next(iter(outcomes.values()), {}).items():
            if isinstance(example, dict):
                for index, outcome in outcomes.items():
                    self._add_info(info, {key: outcome[key]}, index)
            else:
                column = np.full(len(seats), None) if isinstance(example, str) else np.zeros(len(seats), type(example))
                column[ended] = [outcome[key] for outcome in outcomes.values()]
                info[key], info[f"_{key}"] = column, ended.copy()
        return info


def _spaces() -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
    return Box(LOW, HIGH, dtype=np.float32), Discrete(len(ACTIONS))


def _vectors(seats: Sequence[Seat]) -> Vector:
    return encode([seat.transition.observation for seat in seats])


def _render_mode(mode: str | None) -> str | None:
    if mode not in (None, "ansi"):
        raise SetupError(unknown("render_mode", mode, ["ansi"]), field="render_mode")
    return mode


def _refuse_options(options: Info | None) -> None:
    if options:
        message = f"reset has no option {quoted(next(iter(options)))}; pick an episode with seed="
        raise RequestError(message, field="options")
