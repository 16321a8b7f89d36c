"""An episode as the bytes that clients carry: the seed, then a line of text with all the rest."""

from dataclasses import dataclass, replace

from voiceenv.classic.actions import ACTION_TYPES, History, available_actions, check_action, check_history
from voiceenv.classic.rewards import REWARD_MODES
from voiceenv.classic.tasks import TASKS, Task
from voiceenv.errors import RequestError, VoiceEnvError
from voiceenv.limits import MAX_STEPS, RULES_VERSION
from voiceenv.rpc.wire import check_rules_version

SEED_BYTES = 8  # Little-endian.

_LETTER = dict(zip(ACTION_TYPES, "tscav", strict=True))
_ACTION = {letter: action for action, letter in _LETTER.items()}
_FORFEITED = "!"


@dataclass(frozen=True)
class EpisodeState:
    """An episode apart from its seed. Many episodes share one."""

    fingerprint: str
    task: Task
    reward_mode: str
    split: str
    history: History = ()
    forfeited: bool = False

    @property
    def available_actions(self) -> History:
        return () if self.forfeited else available_actions(self.task, self.history)

    def after(self, action_type: str | None) -> "EpisodeState":
        """The course after an action, or after a forfeit if there is none."""
        if action_type is None and self.available_actions:
            return replace(self, forfeited=True)
        check_action(action_type, self.available_actions)
        return replace(self, history=(*self.history, str(action_type)))

    def encode(self) -> bytes:
        letters = "".join(map(_LETTER.__getitem__, self.history)) + _FORFEITED * self.forfeited
        return f"{RULES_VERSION} {self.fingerprint} {self.task.name} {self.reward_mode} {letters} {self.split}".encode()


def decode_course(data: bytes) -> EpisodeState:
    """The course that a client handed back. A legal one is as good as played."""
    version = data.partition(b" ")[0]
    if not (len(version) < 10 and version.isdigit() and int(version)):
        raise damaged_episode()
    check_rules_version(int(version))
    try:
        _, fingerprint, task_name, mode, letters, split = data.decode().split(" ", 5)
        history = tuple(_ACTION[letter] for letter in letters.removesuffix(_FORFEITED)[: MAX_STEPS + 1])
        course = EpisodeState(fingerprint, TASKS[task_name], mode, split, history, letters.endswith(_FORFEITED))
    except (ValueError, KeyError):
        raise damaged_episode() from None
    if not fingerprint or mode not in REWARD_MODES:
        raise damaged_episode()
    try:
        check_history(course.task, history)
    except VoiceEnvError as error:
        raise RequestError(f"the episode's history is illegal: {error}", "INVALID_EPISODE", "episode") from None
    return course


def damaged_episode() -> RequestError:
    message = "episode is missing or damaged; send the bytes of a reset's or a step's reply unchanged"
    return RequestError(message, "INVALID_EPISODE", "episode")
