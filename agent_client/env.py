"""One episode at a time, with blocking calls."""

from collections.abc import Mapping
from typing import Any

from agent_client.commands import forfeit_command, reset_command, step_command
from agent_client.progress import Progress, StepResult
from agent_client.session import Session
from agent_client.transports import StrPath, open_transport
from voiceenv.classic.rewards import reward_mode
from voiceenv.classic.tasks import task_named
from voiceenv.errors import RequestError
from voiceenv.observation import Observation
from voiceenv.v1 import env_pb2 as pb


class VoiceAuthenticityEnv:
    """Plays one task. After an error the episode is as it was.

    With no `target` it runs in-process, on the dataset folder `data` or the bundled one. A target is "host:port",
    several of those with commas between, "grpcs://host:port" for TLS, or the URL of a gateway. `token` and `ca_file`
    default to VOICEENV_TOKEN and VOICEENV_TLS_CA. A call is retried for `timeout` seconds: by default 30, or 5 until
    the server has first answered. `fingerprint` pins a version of the dataset.
    """

    def __init__(
        self,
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
    ) -> None:
        self.task_name = task_named(task_name).name
        self._split, self._reward, self._fingerprint = split, reward_mode(reward), fingerprint
        self._session = Session(open_transport(target, data, token, ca_file), timeout)
        self._progress: Progress | None = None

    def reset(self, seed: int | None = None) -> Observation:
        """Start an episode. With no seed one is drawn, and `seed` tells which."""
        command = reset_command(self.task_name, seed, self._split, self._reward, self._fingerprint)
        self._progress = Progress(self._session.submit(command))
        return self._progress.observation

    def step(self, action: Mapping[str, Any]) -> StepResult:
        """Returns (observation, reward, done, info)."""
        episode = self._episode
        return episode._advance(self._session.submit(step_command(episode._token, action)))

    def forfeit(self) -> StepResult:
        """End the episode with no verdict."""
        episode = self._episode
        return episode._advance(self._session.submit(forfeit_command(episode._token)))

    def state(self) -> dict[str, Any]:
        return self._episode.state()

    @property
    def seed(self) -> int:
        """The seed of the episode, given or drawn. Keep it from the policy."""
        return self._episode.seed

    def describe(self) -> pb.DescribeResponse:
        """The tasks, the actions, the prompt, the limits and the dataset."""
        return self._session.describe(pb.DescribeRequest(dataset_fingerprint=self._fingerprint))

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> "VoiceAuthenticityEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _episode(self) -> Progress:
        if self._progress is None:
            raise RequestError("there is no episode yet; call reset() first", "INVALID_EPISODE", "episode")
        return self._progress
