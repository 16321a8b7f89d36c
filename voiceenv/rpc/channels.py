"""The calling side of both gRPC hops: one message each way, with a deadline.

A connection stays with one server process. So after a call times out, later calls get a new connection, which may reach
another process, and the old one is closed when its last call has ended.
"""

import asyncio
import sys
import threading
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import grpc

from voiceenv.errors import DeadlineError, UnavailableError
from voiceenv.rpc.endpoints import Endpoint, check_not_forked, is_forked

# A gRPC deadline belongs to a whole stream, but the server needs to know how long it has for each message. So a
# stream's deadline is set a little above its first message's timeout, and the stream is reused for a later message only
# while the time that it has left is close to that message's timeout. Both constants are multiples of the timeout.
_STREAM_DEADLINE, _MOST_LEFT = 1.15, 1.3
_STREAM_MESSAGES = 200  # A stream stays with one replica, so each is retired early to spread the load.
_IDLE_STREAMS = 128
_ENDING_SECONDS = 0.5  # How long closing a connection waits for the server to end its streams.


class _StatusLost(Exception):
    """The server ended a stream during a write, and grpc.aio lost its status (github.com/grpc/grpc/issues/36066)."""


@dataclass
class _Stream:
    """An open stream, the time at which it expires, and the number of messages that it has carried."""

    call: Any
    deadline: float
    messages: int = 0


@dataclass(eq=False)
class _Connection:
    """A channel, the number of calls under way on it, and its streams that wait for a message."""

    channel: Any
    calls: int = 0
    idle: deque[_Stream] = field(default_factory=deque)


class GrpcTransport:
    """Blocking calls of one message each way. It connects at its first call, so it can be made before a fork."""

    def __init__(self, endpoint: Endpoint, service: str) -> None:
        endpoint.check()
        self._endpoint, self._service = endpoint, service
        self._connection: _Connection | None = None
        self._lock, self._has_answered = threading.Lock(), False

    def call(self, method: str, request: bytes, timeout: float) -> bytes:
        check_not_forked()
        with self._lock:
            connection = self._connection = self._connection or _Connection(self._endpoint.open())
            connection.calls += 1
        timed_out = False
        try:  # A streaming method also accepts a unary call, which is the same on the wire and needs no thread.
            call = connection.channel.unary_unary(f"/{self._service}/{method}")
            reply: bytes = call(request, timeout=timeout, metadata=self._endpoint.metadata)
        except grpc.RpcError as failure:
            error = self._endpoint.explain(failure, len(request), self._has_answered)
            timed_out = isinstance(error, DeadlineError)
            raise error from None
        finally:
            with self._lock:
                connection.calls -= 1
                if timed_out and connection is self._connection:
                    self._connection = None
                if connection is not self._connection and not connection.calls:
                    connection.channel.close()
        self._has_answered = True
        return reply

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection and not is_forked():
            connection.channel.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return GrpcTransport, (self._endpoint, self._service)


class AsyncGrpcTransport:
    """Calls from coroutines. Calls to `streaming_method` reuse open streams, which halves the cost of each."""

    def __init__(self, endpoint: Endpoint, service: str, streaming_method: str = "") -> None:
        endpoint.check()
        self._endpoint, self._service, self._streaming_method = endpoint, service, streaming_method
        self._connection: _Connection | None = None
        self._left: set[_Connection] = set()  # Those on which a call timed out, and other calls are still under way.
        self._endings: set[asyncio.Future[None]] = set()
        self._has_answered = False

    async def call(self, method: str, request: bytes, timeout: float) -> bytes:
        check_not_forked()
        connection = self._connection = self._connection or _Connection(self._endpoint.open(grpc.aio))
        connection.calls += 1
        try:
            path = f"/{self._service}/{method}"
            if method == self._streaming_method:
                reply = await self._streamed(connection, path, request, timeout)
            else:
                reply = await self._unary(connection, path, request, timeout)
        except DeadlineError:
            if connection is self._connection:
                self._connection = None
                self._left.add(connection)
            raise
        finally:
            connection.calls -= 1
            if not connection.calls and connection in self._left:
                self._left.remove(connection)
                self._in_background(_close(connection))
        self._has_answered = True
        return reply

    async def _unary(self, connection: _Connection, path: str, request: bytes, timeout: float) -> bytes:
        call = connection.channel.unary_unary(path)
        try:
            reply: bytes = await call(request, timeout=timeout, metadata=self._endpoint.metadata)
        except grpc.RpcError as failure:
            raise self._endpoint.explain(failure, len(request), self._has_answered) from None
        return reply

    async def _streamed(self, connection: _Connection, path: str, request: bytes, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        try:
            return await self._exchange(connection, self._stream(connection, path, timeout), request, timeout)
        except _StatusLost:  # Any message may be sent twice, and a unary call keeps its status.
            return await self._unary(connection, path, request, deadline - time.monotonic())

    def _stream(self, connection: _Connection, path: str, timeout: float) -> _Stream:
        now = time.monotonic()
        while connection.idle:
            stream = connection.idle.popleft()
            if timeout <= stream.deadline - now <= _MOST_LEFT * timeout and not stream.call.done():
                return stream
            self._in_background(_end(stream.call))
        seconds = _STREAM_DEADLINE * timeout
        call = connection.channel.stream_stream(path)(timeout=seconds, metadata=self._endpoint.metadata)
        return _Stream(call, now + seconds)

    async def _exchange(self, connection: _Connection, stream: _Stream, request: bytes, timeout: float) -> bytes:
        call, reply, late = stream.call, grpc.aio.EOF, False
        task: Any = asyncio.current_task()

        def give_up() -> None:
            nonlocal late
            late = True
            task.cancel()  # Cancelling a call that has not begun would leave its first write waiting for ever.

        timer = asyncio.get_running_loop().call_later(timeout, give_up)
        try:
            # If the stream has ended, the write fails and the read raises the cause.
            with suppress(grpc.RpcError, asyncio.InvalidStateError):
                await call.write(request)
            reply = await call.read()
        except grpc.RpcError as failure:
            if failure.code() == grpc.StatusCode.INTERNAL and not failure.trailing_metadata():
                raise _StatusLost from None
            raise self._endpoint.explain(failure, len(request), self._has_answered) from None
        except asyncio.CancelledError:
            if not late or (sys.version_info >= (3, 11) and task.uncancel()):
                raise
            raise DeadlineError(f"{self._endpoint.target} did not answer in time") from None
        finally:
            timer.cancel()
            stream.messages += 1
            if not isinstance(reply, bytes):
                call.cancel()
            elif stream.messages < _STREAM_MESSAGES and len(connection.idle) < _IDLE_STREAMS:
                connection.idle.append(stream)
            else:
                self._in_background(_end(call))
        if not isinstance(reply, bytes):
            raise UnavailableError(f"{self._endpoint.target} ended the stream without an answer")
        return reply

    def _in_background(self, ending: Coroutine[Any, Any, None]) -> None:
        task = asyncio.ensure_future(ending)
        self._endings.add(task)
        task.add_done_callback(self._endings.discard)

    async def close(self) -> None:
        connections = [*self._left, *filter(None, [self._connection])]
        self._connection, self._left = None, set()
        if not is_forked():
            # Wait for streams to end, or gRPC prints a traceback when they end after this loop has closed.
            if self._endings:
                await asyncio.wait(self._endings, timeout=_ENDING_SECONDS)
            await asyncio.gather(*map(_close, connections))
            await asyncio.gather(*self._endings, return_exceptions=True)


async def _close(connection: _Connection) -> None:
    endings = [asyncio.ensure_future(_end(connection.idle.pop().call)) for _ in range(len(connection.idle))]
    try:
        if endings:
            await asyncio.wait(endings, timeout=_ENDING_SECONDS)
    finally:
        for ending in endings:
            ending.cancel()
        await connection.channel.close()


async def _end(call: Any) -> None:
    """End a stream in good order. Cancelling it would leak memory in a server that is written with grpc.aio."""
    with suppress(grpc.RpcError, asyncio.InvalidStateError):
        await call.done_writing()
        await call.code()
