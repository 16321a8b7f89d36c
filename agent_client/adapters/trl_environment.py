"""An environment for TRL's GRPOTrainer. It needs nothing from TRL, which reads it by its methods' names."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from agent_client.commands import forfeit_command, reset_command, step_command
from agent_client.progress import Progress
from agent_client.session import Session
from agent_client.transports import StrPath, open_transport
from voiceenv.classic.actions import ANALYZE, CLASSIFY, COMPARISON, DESCRIPTIONS, SPECTRAL, TEMPORAL, argument_schema
from voiceenv.classic.rewards import reward_mode
from voiceenv.classic.tasks import task_named
from voiceenv.classic.text import PROMPT
from voiceenv.errors import ActionError, RequestError

Method = TypeVar("Method", bound=Callable[..., str])


def trl_environment_factory(
    task_name: str = "clean_detection",
    *,
    target: str | None = None,
    data: StrPath | None = None,
    split: str = "train",
    reward: str = "shaped",
    fingerprint: str | None = None,
    token: str | None = None,
    ca_file: StrPath | None = None,
    timeout: float | None = None,
) -> Callable[[], "VoiceEnv"]:
    """The `environment_factory` of a GRPOTrainer whose dataset has a `seed` column.

    The arguments are those of VoiceAuthenticityEnv. A row's own `task_name` or `split` takes precedence.
    """
    defaults = task_named(task_name).name, split, reward_mode(reward), fingerprint
    session = Session(open_transport(target, data, token, ca_file), timeout)  # One for all: a batch has many rollouts.
    return partial(VoiceEnv, session, *defaults)


def _tool(method: Method) -> Method:
    """Gives an action the docstring from which Transformers makes the schema that the model reads."""
    lines = [DESCRIPTIONS[method.__name__]]
    if arguments := argument_schema(method.__name__)["properties"]:
        lines += ["", "Args:"]
    for name, schema in arguments.items():
        choices = f" (choices: {schema['enum']})" if "enum" in schema else ""
        lines.append(f"    {name}: {schema['description']}{choices}")
    method.__doc__ = "\n".join(lines)
    return method


class VoiceEnv:
    """One rollout at a time. TRL offers the model every public method but `reset` and `get_reward`: add none."""

    def __init__(self, session: Session, task_name: str, split: str, reward: str, fingerprint: str | None) -> None:
        self._session, self._task_name, self._split = session, task_name, split
        self._mode, self._fingerprint = reward, fingerprint
        self._progress: Progress | None = None
        self._info: dict[str, Any] = {}
        self._fault: Exception | None = None

    def reset(self, /, **row: Any) -> str:
        """Start the row's episode. TRL appends the result to the row's prompt, if it has one."""
        self._progress, self._info, self._fault = None, {}, None
        if row.get("seed") is None:
            message = 'the dataset row has no "seed"; add that column, so that the rollouts of a group share one clip'
            raise RequestError(message, field="seed")
        task_name, split = row.get("task_name") or self._task_name, row.get("split") or self._split
        command = reset_command(task_name, row["seed"], split, self._mode, self._fingerprint)
        self._progress = Progress(self._session.submit(command))
        gap = "\n\n" if row.get("prompt") else ""
        return f"{gap}{PROMPT}\n\n{self._progress.observation.to_text()}"

    def get_reward(self) -> float:
        """The sum of the episode's rewards."""
        return float(sum(self._finish().state()["step_rewards"]))

    @property
    def outcome(self) -> dict[str, Any]:
        """The episode's last `info`, for reward functions of one's own."""
        self._finish()
        return self._info

    @_tool
    def request_temporal_features(self) -> str:
        return self._act({"action_type": TEMPORAL})

    @_tool
    def request_spectral_features(self) -> str:
        return self._act({"action_type": SPECTRAL})

    @_tool
    def request_comparison(self) -> str:
        return self._act({"action_type": COMPARISON})

    @_tool
    def analyze_evidence(self) -> str:
        return self._act({"action_type": ANALYZE})

    @_tool
    def final_classify(self, label: int, confidence: float, reasoning: str = "") -> str:
        return self._act({"action_type": CLASSIFY, "label": label, "confidence": confidence, "reasoning": reasoning})

    def _act(self, action: dict[str, Any]) -> str:
        progress = self._episode()
        if progress.done:
            raise ActionError("the episode is over; call no more tools", "EPISODE_ENDED", "action_type")
        try:
            transition = self._session.submit(step_command(progress._token, action))
        except ActionError:
            raise
        except Exception as error:
            self._fault = error  # TRL shows the model whatever a tool raises, and would then blame it for the outage.
            raise
        observation, _, _, self._info = progress._advance(transition)
        return observation.to_text()

    def _finish(self) -> Progress:
        progress = self._episode()
        if not progress.done:
            *_, self._info = progress._advance(self._session.submit(forfeit_command(progress._token)))
        return progress

    def _episode(self) -> Progress:
        if self._fault:
            raise self._fault
        if self._progress is None:
            raise RequestError("there is no episode yet; call reset() first", "INVALID_EPISODE", "episode")
        return self._progress
