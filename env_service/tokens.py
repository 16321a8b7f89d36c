"""The opaque bytes that carry an episode between steps: eight bytes of seed, then one line of text."""

from typing import NamedTuple

from voiceenv.errors import RequestError
from voiceenv.limits import MAX_SEED
from voiceenv.reward_modes import REWARD_MODES

_SEED_BYTES = 8


class EpisodeKey(NamedTuple):
    """An episode apart from its seed. Each game writes the actions so far into `history` in its own way."""

    rules_version: int
    fingerprint: str
    task_name: str
    reward_mode: str
    history: str
    split: str  # It comes last, because it is the only part that may hold a space.


def encode_token(seed: int, key: EpisodeKey, history: str) -> bytes:
    """The token of the episode `key` once its actions are `history`."""
    line = f"{key.rules_version} {key.fingerprint} {key.task_name} {key.reward_mode} {history} {key.split}"
    return seed.to_bytes(_SEED_BYTES, "little") + line.encode()


def decode_token(token: bytes) -> tuple[int, EpisodeKey]:
    """The seed and the rest. The game validates the history but cannot authenticate it: any legal one is accepted."""
    seed = int.from_bytes(token[:_SEED_BYTES], "little")
    try:
        version, fingerprint, task_name, mode, history, split = token[_SEED_BYTES:].decode().split(" ", 5)
        key = EpisodeKey(int(version[:10]), fingerprint, task_name, mode, history, split)
    except ValueError:
        raise damaged_episode() from None
    if seed > MAX_SEED or key.rules_version < 1 or not fingerprint or mode not in REWARD_MODES:
        raise damaged_episode()
    return seed, key


def damaged_episode() -> RequestError:
    message = "episode is missing or damaged; send the bytes of a reset's or a step's reply unchanged"
    return RequestError(message, "INVALID_EPISODE", "episode")


def illegal_history(cause: Exception) -> RequestError:
    return RequestError(f"the episode's history is illegal: {cause}", "INVALID_EPISODE", "episode")
