"""An episode as a token that travels with the caller, and holds enough to tell its state."""

import base64
import math
import struct
import zlib
from typing import Any

from google.protobuf.message import DecodeError

from agent_client.commands import forfeit_command, step_command
from agent_client.progress import Progress
from voiceenv.errors import RequestError
from voiceenv.v1 import env_pb2 as pb

_FORMAT = "v1."
_LONGEST = 2048  # Bytes, unpacked. Real ones take under 600.


class Episode(Progress):
    """One point of an episode. It never changes: `after` gives the next."""

    def __init__(self, transition: pb.Transition, rewards: tuple[float, ...] = ()) -> None:
        super().__init__(transition)
        self.transition, self.done, self._rewards = transition, transition.done, rewards

    def command(self, action: dict[str, Any] | None, include_clip: bool = False) -> bytes:
        """The step that takes an action from here, or forfeits if there is none."""
        if action is None:
            return forfeit_command(self._token, include_clip)
        return step_command(self._token, action, include_clip)

    def after(self, transition: pb.Transition) -> "Episode":
        return Episode(transition, (*self._rewards, transition.reward))

    def to_token(self) -> str:
        """Safe in JSON, a URL and a cookie. It holds the rewards so far, and the transition without its evidence."""
        seen = self.transition.observation
        outline: dict[str, Any] = {
            name: getattr(seen, name) for name in ("task_name", "difficulty", "step_number", "actions_taken")
        }
        outline["visible_features"] = {field.name: {} for field, _ in seen.visible_features.ListFields()}
        rewards = struct.pack(f"<B{len(self._rewards)}d", len(self._rewards), *self._rewards)
        transition = pb.Transition(episode=self._token, done=self.done, observation=outline).SerializeToString()
        packer = zlib.compressobj(wbits=9, memLevel=1)  # The default tables take longer to clear than this to pack.
        packed = packer.compress(rewards + transition) + packer.flush()
        return _FORMAT + base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def from_token(cls, token: object) -> "Episode":
        """zlib's checksum catches damage. The env service checks the episode itself, when it is played."""
        try:
            if isinstance(token, str) and token.startswith(_FORMAT):
                unpacker = zlib.decompressobj()
                data = unpacker.decompress(base64.urlsafe_b64decode(token.removeprefix(_FORMAT) + "=="), _LONGEST)
                rewards = struct.unpack_from(f"<{data[0]}d", data, 1)
                if unpacker.eof and all(map(math.isfinite, rewards)):
                    return cls(pb.Transition.FromString(data[1 + 8 * len(rewards) :]), rewards)
        except (ValueError, IndexError, zlib.error, struct.error, DecodeError):
            pass
        message = 'episode is damaged; send the "episode" of the last reply unchanged, or reset'
        raise RequestError(message, "INVALID_EPISODE", "episode")
