"""The opaque bytes that carry an episode between steps: eight bytes of seed, then one line of text."""

from typing import NamedTuple

from voiceenv.errors import RequestError
from voiceenv.reward_modes import REWARD_MODES

SEED_BYTES = 8  # The seed is little-endian.
_LONGEST_LINE = 248


class EpisodeKey(NamedTuple):
    """An episode apart from its seed. Each game writes the actions so far into `history` in its own way."""

    rules_version: int
    fingerprint: str
    task_name: str
    reward_mode: str
    history: str
    split: str  # It comes last, because it is the only part that may hold a space.


def encode_key(key: EpisodeKey, history: str) -> bytes:
    """The line of text for the episode `key` once its actions are `history`."""
    return f"{key.rules_version} {key.fingerprint} {key.task_name} {key.reward_mode} {history} {key.split}".encode()


def decode_key(line: bytes) -> EpisodeKey:
    """The game validates the history, but nothing authenticates it: any legal history is accepted."""
    try:
        version, fingerprint, task_name, mode, history, split = line.decode().split(" ", 5)
        key = EpisodeKey(int(version), fingerprint, task_name, mode, history, split)
    except ValueError:
        raise damaged_episode() from None
    if len(line) > _LONGEST_LINE or key.rules_version < 1 or not fingerprint or mode not in REWARD_MODES:
        raise damaged_episode()
    return key


def damaged_episode() -> RequestError:
    message = "episode is missing or damaged; send the bytes of a reset's or a step's reply unchanged"
    return RequestError(message, "INVALID_EPISODE", "episode")


def illegal_history(cause: Exception) -> RequestError:
    return RequestError(f"the episode's history is illegal: {cause}", "INVALID_EPISODE", "episode")
