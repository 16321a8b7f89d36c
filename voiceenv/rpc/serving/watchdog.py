"""Tells a frozen child process from a busy one, by a heartbeat on a pipe and by the CPU time that it uses."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

HEARTBEAT = "_VOICEENV_HEARTBEAT"  # Names the descriptor on which a service that another command started must beat.
TICK_SECONDS = 0.25

# Time is counted in the watcher's own ticks, so that suspending the whole machine or container condemns no process.
_IDLE_TICKS = 12  # 3 seconds of silence in which the process did no work.
_SILENT_TICKS = 240  # 60 seconds of silence, even at work. The largest batch takes a few seconds.


def heartbeat_on(descriptor: int | None) -> Callable[[], None]:
    """A function that sends one beat on a pipe. It does nothing if there is no pipe."""
    if descriptor is None:
        return lambda: None
    os.set_blocking(descriptor, False)

    def beat() -> None:
        with suppress(OSError):  # The watcher is suspended or gone.
            os.write(descriptor, b".")

    return beat


def heartbeat_to_parent() -> Callable[[], None]:
    descriptor = os.environ.pop(HEARTBEAT, "")
    return heartbeat_on(int(descriptor) if descriptor else None)


def keep_beating(beat: Callable[[], None]) -> None:
    """Beat from the running event loop, for as long as it runs."""
    beat()
    asyncio.get_running_loop().call_later(2 * TICK_SECONDS, keep_beating, beat)


class Watchdog:
    """Watches one process. It takes over `pipe`, the reading end of the heartbeat."""

    def __init__(self, pid: int, pipe: int) -> None:
        self._stat, self.pipe = Path(f"/proc/{pid}/stat"), pipe
        os.set_blocking(pipe, False)
        self.has_beaten = False
        self._silent = self._idle = 0
        self._cpu_time: list[str] = []

    def hears_a_beat(self) -> bool:
        with suppress(BlockingIOError):
            if os.read(self.pipe, 1 << 16):
                self.has_beaten, self._silent, self._idle = True, 0, 0
                return True
        return False

    def is_frozen(self) -> bool:
        """Call this once in each tick. A process that is still starting has the longer limit only."""
        if self.hears_a_beat():
            return False
        self._silent += 1
        self._idle += self.has_beaten and not self._is_working()
        return self._idle >= _IDLE_TICKS or self._silent >= _SILENT_TICKS

    def _is_working(self) -> bool:
        """Whether it has used CPU time since the last look, or waits for a core or a disk. Only Linux tells."""
        try:
            fields = self._stat.read_text().rpartition(")")[2].split()
        except OSError:
            return True
        earlier, self._cpu_time = self._cpu_time, fields[11:13]
        return fields[0] in ("R", "D") or earlier != self._cpu_time

    def close(self) -> None:
        os.close(self.pipe)
