"""The calling side of both gRPC hops: one message each way, with a deadline."""

import asyncio
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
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


class GrpcTransport:
    """Blocking calls of one message each way. It connects at its first call, so it can be made before a fork."""

    def __init__(self, endpoint: Endpoint, service: str) -> None:
        endpoint.check()
        self._endpoint, self._service = endpoint, service
        self._channel: Any = None

    def call(self, method: str, request: bytes, timeout: float) -> bytes:
        check_not_forked()
        self._channel = self._channel or self._endpoint.open()
        try:  # A streaming method also accepts a unary call, which is the same on the wire and needs no thread.
            call = self._channel.unary_unary(f"/{self._service}/{method}")
            reply: bytes = call(request, timeout=timeout, metadata=self._endpoint.metadata)
        except grpc.RpcError as failure:
            raise self._endpoint.explain(failure, len(request)) from None
        return reply

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel and not is_forked():
            channel.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return GrpcTransport, (self._endpoint, self._service)


@dataclass
class _Stream:
    """An open stream, the time at which it expires, and the number of messages that it has carried."""

    call: Any
    deadline: float
    messages: int = 0


class AsyncGrpcTransport:
    """Calls from coroutines. Calls to `streaming_method` reuse open streams, which halves the cost of each."""

    def __init__(self, endpoint: Endpoint, service: str, streaming_method: str = "") -> None:
        endpoint.check()
        self._endpoint, self._service, self._streaming_method = endpoint, service, streaming_method
        self._channel: Any = None
        self._idle: deque[_Stream] = deque()

    async def call(self, method: str, request: bytes, timeout: float) -> bytes:
        check_not_forked()
        self._channel = self._channel or self._endpoint.open(grpc.aio)
        path, metadata = f"/{self._service}/{method}", self._endpoint.metadata
        if method != self._streaming_method:
            try:
                reply: bytes = await self._channel.unary_unary(path)(request, timeout=timeout, metadata=metadata)
            except grpc.RpcError as failure:
                raise self._endpoint.explain(failure, len(request)) from None
            return reply
        now = time.monotonic()
        while self._idle:
            stream = self._idle.popleft()
            if timeout <= stream.deadline - now <= _MOST_LEFT * timeout and not stream.call.done():
                return await self._exchange(stream, request, timeout)
            stream.call.cancel()
        call = self._channel.stream_stream(path)(timeout=_STREAM_DEADLINE * timeout, metadata=metadata)
        return await self._exchange(_Stream(call, now + _STREAM_DEADLINE * timeout), request, timeout)

    async def _exchange(self, stream: _Stream, request: bytes, timeout: float) -> bytes:
        call, reply, late = stream.call, grpc.aio.EOF, False
        task: Any = asyncio.current_task()

        def give_up() -> None:
            nonlocal late
            late = True
            task.cancel()  # Cancelling a call that has not begun would leave its first write waiting for ever.

        timer = asyncio.get_running_loop().call_later(timeout, give_up)
        try:
            with suppress(
                grpc.RpcError, asyncio.InvalidStateError
            ):  # If the stream has ended, the read raises the cause.
                await call.write(request)
            reply = await call.read()
        except grpc.RpcError as failure:
            raise self._endpoint.explain(failure, len(request)) from None
        except asyncio.CancelledError:
            if not late or (sys.version_info >= (3, 11) and task.uncancel()):
                raise
            raise DeadlineError(f"{self._endpoint.target} did not answer in time") from None
        finally:
            timer.cancel()
            stream.messages += 1
            if isinstance(reply, bytes) and stream.messages < _STREAM_MESSAGES and len(self._idle) < _IDLE_STREAMS:
                self._idle.append(stream)
            else:
                call.cancel()
        if not isinstance(reply, bytes):
            raise UnavailableError(f"{self._endpoint.target} ended the stream without an answer")
        return reply

    async def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel and not is_forked():
            # Wait for idle streams to end, or gRPC prints a traceback when they end after this loop has closed.
            endings = [asyncio.ensure_future(_end(self._idle.pop().call)) for _ in range(len(self._idle))]
            if endings:
                await asyncio.wait(endings, timeout=0.5)
            for ending in endings:
                ending.cancel()
            await channel.close()


async def _end(call: Any) -> None:
    with suppress(grpc.RpcError, asyncio.InvalidStateError):
        await call.done_writing()
        await call.code()
