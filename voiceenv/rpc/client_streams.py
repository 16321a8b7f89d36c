"""A call that sends many messages and gets one reply, for coroutines."""

import asyncio
import queue
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any


class ClientStream:
    """One call on a channel of gRPC's blocking API, which sends the messages from a thread of its own.

    grpc.aio cannot be used here. If the server rejects a call while a message is being written, it replaces the
    server's status with INTERNAL (github.com/grpc/grpc/issues/36066), and the cause is lost.
    """

    def __init__(self, channel: Any, path: str, timeout: float, metadata: tuple[tuple[str, str], ...]) -> None:
        self._loop = asyncio.get_running_loop()
        self._messages = queue.SimpleQueue[bytes | None]()
        self._room, self._ended = asyncio.Semaphore(1), asyncio.Event()
        self._call = channel.stream_unary(path).future(self._take_messages(), timeout=timeout, metadata=metadata)
        self._call.add_done_callback(lambda _: self._call_in_loop(self._ended.set))

    async def write(self, message: bytes) -> None:
        """Wait until gRPC has taken the previous message. An ended call takes none, so watch `reply` meanwhile."""
        await self._room.acquire()
        self._messages.put(message)

    def done_writing(self) -> None:
        self._messages.put(None)

    async def reply(self) -> bytes:
        """The server's reply. A failed call raises grpc.RpcError."""
        await self._ended.wait()
        reply: bytes = self._call.result()
        return reply

    def close(self) -> None:
        """Cancel the call if it is still open, and let its thread end."""
        self._call.cancel()  # This comes first, so that the server never takes part of a stream for all of it.
        self.done_writing()

    def _take_messages(self) -> Iterator[bytes]:
        while (message := self._messages.get()) is not None:
            self._call_in_loop(self._room.release)
            yield message

    def _call_in_loop(self, function: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The loop has closed, so nothing is waiting.
            self._loop.call_soon_threadsafe(function)
