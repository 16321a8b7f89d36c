"""How long a client keeps trying. The services hold no state, so sending a command again is always safe."""

import math
import random
import time
from collections.abc import Callable

from voiceenv.errors import SetupError, UnavailableError, VoiceEnvError, quoted
from voiceenv.rpc.micro_batcher import extra_timeout

DEFAULT_SECONDS = 30.0
FIRST_CONTACT_SECONDS = 5.0  # By default, for a server that has never answered: its address may just be wrong.
ATTEMPT_SECONDS = 10.0  # And at most a third of the timeout, to leave time for another replica when one hangs.
_jitter = random.SystemRandom()  # The user's own seeded generator must not be advanced.


class RetryPolicy:
    def __init__(self, timeout: float | None, clock: Callable[[], float] = time.monotonic) -> None:
        if timeout is not None and not (isinstance(timeout, (int, float)) and 0 < timeout < math.inf):
            raise SetupError(f"timeout is {quoted(timeout)}; it must be a number of seconds above 0", field="timeout")
        self._timeout, self._clock = timeout, clock
        self.seconds = timeout or FIRST_CONTACT_SECONDS

    def heard_from_server(self) -> None:
        self.seconds = self._timeout or DEFAULT_SECONDS

    def attempt_seconds(self, since: float, size: int) -> float:
        share = min(ATTEMPT_SECONDS, self.seconds / 3)
        return min(share + extra_timeout(size), max(0.05, since + self.seconds - self._clock()))

    def pause(self, error: VoiceEnvError, since: float, failures: int) -> float:
        """How long to wait before trying again what was first asked at `since`. Raises if it is no use."""
        if not error.retryable:
            raise error
        pause = 0 if error.reason == "REPLY_TOO_LARGE" else min(0.5, 0.01 * 2 ** min(failures, 8))
        if self._clock() + pause + 0.05 >= since + self.seconds:
            raise UnavailableError(f"{error}; gave up after {self.seconds:g} s", error.reason, error.field) from None
        return pause

    @staticmethod
    def spread() -> float:
        """A factor for pauses, so that clients do not all return at once."""
        return _jitter.uniform(0.5, 1)

    @staticmethod
    def clearer(earlier: VoiceEnvError | None, later: VoiceEnvError) -> VoiceEnvError:
        """A last attempt that was cut short says less than a server that named the cause."""
        return earlier if earlier and later.reason == "UNAVAILABLE" and "in time" in str(later) else later
