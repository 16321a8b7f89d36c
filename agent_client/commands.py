"""Python arguments in, entries of a PlayRequest out. What the wire cannot hold is refused in the server's words."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeGuard

from voiceenv.classic.actions import ACTION_TYPES, CLASSIFY, bad_field, check_reasoning_size
from voiceenv.errors import ActionError, RequestError, quoted, unknown
from voiceenv.limits import MAX_SEED
from voiceenv.rpc.wire import nest, tag
from voiceenv.v1 import env_pb2 as pb

_COMMANDS, _RESET, _STEP = tag(pb.PlayRequest, "commands"), tag(pb.Command, "reset"), tag(pb.Command, "step")
_EPISODE, _ACTION = tag(pb.StepRequest, "episode"), tag(pb.StepRequest, "action")
_FORFEIT = pb.StepRequest(forfeit=True).SerializeToString()
_INCLUDE_CLIP = pb.StepRequest(include_clip=True).SerializeToString()
_PLAIN_ACTIONS = {name: pb.StepRequest(action={"action_type": name}).SerializeToString() for name in ACTION_TYPES[:-1]}
_ACTION_FIELDS = frozenset(field.name for field in pb.Action.DESCRIPTOR.fields)
_LONGEST_NAME = 200


def reset_command(
    task_name: str,
    seed: int | None = None,
    split: str = "train",
    reward: str = "shaped",
    fingerprint: str | None = None,
) -> bytes:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED):
        raise RequestError(f"seed is {quoted(seed)}; it must be an integer from 0 to 2^63-1", field="seed")
    request = pb.ResetRequest(
        task_name=_name(task_name, "task_name"),
        seed=None if seed is None else int(seed),
        split=_name(split, "split"),
        reward_mode=_name(reward, "reward_mode"),
        dataset_fingerprint=_name(fingerprint, "dataset_fingerprint"),
    )
    return nest(_COMMANDS, nest(_RESET, request.SerializeToString()))


def step_command(episode: bytes, action: Mapping[str, Any], include_clip: bool = False) -> bytes:
    return encoded_step(episode, encode_action(action), include_clip)


def forfeit_command(episode: bytes, include_clip: bool = False) -> bytes:
    return encoded_step(episode, _FORFEIT, include_clip)


def encoded_step(episode: bytes, deed: bytes, include_clip: bool = False) -> bytes:
    return nest(_COMMANDS, nest(_STEP, nest(_EPISODE, episode) + deed + _INCLUDE_CLIP * include_clip))


def _name(value: object, field: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or len(value) > _LONGEST_NAME or not value.isprintable():
        raise RequestError(f"{field} is {quoted(value)}; it must be a name", field=field)
    return value


def encode_action(action: Mapping[str, Any]) -> bytes:
    if not isinstance(action, (dict, Mapping)):
        example = f'{{"action_type": "{ACTION_TYPES[0]}"}}'
        raise ActionError(f"the action is {quoted(action)}; it must be a dict such as {example}", field="action_type")
    if not _ACTION_FIELDS.issuperset(action):
        stray = next(key for key in action if key not in _ACTION_FIELDS)
        message = unknown("field of an action", stray, sorted(_ACTION_FIELDS))
        raise ActionError(message, field=stray if isinstance(stray, str) and stray.isidentifier() else "")
    name = action.get("action_type")
    if not isinstance(name, str) or name not in ACTION_TYPES:
        raise ActionError(unknown("action_type", name, ACTION_TYPES), field="action_type")
    if name != CLASSIFY:
        return _PLAIN_ACTIONS[name]

    label, confidence, reasoning = action.get("label"), action.get("confidence"), action.get("reasoning")
    if not _is_number(label) or label not in (0, 1):
        raise bad_field("label", label)
    if not _is_number(confidence) or not 0 <= confidence <= 1:
        raise bad_field("confidence", confidence)
    try:
        check_reasoning_size(len(str.encode("" if reasoning is None else reasoning)))
    except (TypeError, UnicodeError):
        raise bad_field("reasoning", reasoning) from None
    verdict = pb.Action(action_type=name, label=int(label), confidence=float(confidence), reasoning=reasoning)
    return nest(_ACTION, verdict.SerializeToString())


def _is_number(value: object) -> TypeGuard[float]:
    """NumPy's scalars count. True does not: it could mean "real" as well as 1."""
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool)
