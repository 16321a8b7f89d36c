"""Shares a worker among its connections: their batches take turns, and the event loop runs between two batches.

Without this, asyncio would run every batch that has arrived before it read another connection's message.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from time import perf_counter

from voiceenv.errors import UnavailableError

# A message up to this size needs no turn. Its work costs less than gRPC spends on receiving it.
SMALL_MESSAGE_BYTES = 512

# A connection's further batches are refused while it has more than both of these waiting.
MAX_WAITING, MAX_WAITING_BYTES = 64, 4 << 20
# Its next batch does not start while it has both of these under way, which keeps the queue for the grader short.
_MAX_STARTED, _MAX_STARTED_BYTES = 4, 256 << 10

# A batch that arrives this soon after a turn began joins it, so that short batches still share a call to the grader.
_JOINING_SECONDS = 0.005
_LOOP_ITERATIONS = 4  # It takes this many for an event from gRPC to reach its handler.

# gRPC hands over new calls one at a time, so a flood's calls must be taken in before a later call can even be seen.
# While calls are being opened, the scheduler therefore pauses after some work, until batches stop arriving.
_WORK_SECONDS, _LONGEST_PAUSE_SECONDS = 0.008, 0.5
# The silence that ends a pause is a share of that work, so it is longer on a loaded machine. It is at its longest
# while one connection's queue is long and growing.
_SILENCE_SHARE, _LONGEST_SILENCE_SECONDS = 1 / 8, 0.025
_LONG_QUEUE = 4


@dataclass(slots=True)
class _Connection:
    """The batches of one connection that wait for their turn, and those that have started and have no reply yet."""

    waiting: "deque[tuple[asyncio.Future[None], int]]" = field(default_factory=deque)
    waiting_bytes: int = 0
    started: int = 0
    started_bytes: int = 0

    def may_start(self) -> bool:
        return self.started < _MAX_STARTED or self.started_bytes < _MAX_STARTED_BYTES


class FairScheduler:
    """Round-robin over the connections that have batches waiting. A turn lasts until the batch first awaits."""

    def __init__(self) -> None:
        self._connections: dict[str, _Connection] = {}  # In the order of their next turns.
        self._busy = False
        self._turn_began = self._worked_seconds = 0.0
        self._arrivals = 0
        self._surplus = 0  # How many more batches have arrived than have had a turn, since the last pause ended.
        self.call_was_opened = False  # The interceptor sets it.

    async def start(self, peer: str, size: int) -> None:
        """Wait for the turn of a batch of `size` bytes. If this returns, `finish` must follow."""
        self._arrivals += 1
        self._surplus += 1
        connection = self._connections.get(peer) or self._connections.setdefault(peer, _Connection())
        if not connection.waiting and connection.may_start():
            if not self._busy:
                return self._begin_turn(connection, size)
            if perf_counter() < self._turn_began + _JOINING_SECONDS:
                return self._count_as_started(connection, size)
        if len(connection.waiting) >= MAX_WAITING and connection.waiting_bytes >= MAX_WAITING_BYTES:
            message = f"this connection has {len(connection.waiting)} batches waiting; send more as they are answered"
            raise UnavailableError(message, "OVERLOADED")
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        connection.waiting.append((turn, size))
        connection.waiting_bytes += size
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # Its turn came at the same moment.
                self.finish(peer, size)
            elif (turn, size) in connection.waiting:  # Otherwise `_next_turn` has just dropped it.
                connection.waiting.remove((turn, size))
                connection.waiting_bytes -= size
                if not (connection.started or connection.waiting):
                    del self._connections[peer]
            raise

    def finish(self, peer: str, size: int) -> None:
        connection = self._connections[peer]
        connection.started -= 1
        connection.started_bytes -= size
        if not (connection.started or connection.waiting):
            del self._connections[peer]
        elif connection.waiting and not self._busy:
            self._next_turn()

    def _count_as_started(self, connection: _Connection, size: int) -> None:
        connection.started += 1
        connection.started_bytes += size
        self._surplus -= 1

    def _begin_turn(self, connection: _Connection, size: int) -> None:
        self._count_as_started(connection, size)
        self._busy, self._turn_began = True, perf_counter()
        asyncio.get_running_loop().call_soon(self._end_turn, _LOOP_ITERATIONS)

    def _end_turn(self, iterations: int) -> None:
        if iterations > 1:
            asyncio.get_running_loop().call_soon(self._end_turn, iterations - 1)
            return
        now = perf_counter()
        self._worked_seconds += now - self._turn_began
        if self._worked_seconds >= _WORK_SECONDS:
            silence, self._worked_seconds = min(_SILENCE_SHARE * self._worked_seconds, _LONGEST_SILENCE_SECONDS), 0
            if self.call_was_opened:
                self.call_was_opened = False
                return self._pause(silence, now + _LONGEST_PAUSE_SECONDS, None)
        self._next_turn()

    def _pause(self, silence: float, latest_end: float, earlier_arrivals: int | None) -> None:
        if self._arrivals == earlier_arrivals or perf_counter() >= latest_end:
            self._surplus = 0
            return self._next_turn()
        if self._surplus > 0 and any(len(each.waiting) > _LONG_QUEUE for each in self._connections.values()):
            silence = _LONGEST_SILENCE_SECONDS
        asyncio.get_running_loop().call_later(silence, self._pause, silence, latest_end, self._arrivals)

    def _next_turn(self) -> None:
        self._busy = False
        for peer, connection in list(self._connections.items()):
            while connection.waiting and connection.may_start():
                turn, size = connection.waiting.popleft()
                connection.waiting_bytes -= size
                if not turn.cancelled():
                    turn.set_result(None)
                    self._connections[peer] = self._connections.pop(peer)
                    return self._begin_turn(connection, size)
            if not (connection.started or connection.waiting):
                del self._connections[peer]
