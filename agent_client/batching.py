"""Commands from many coroutines, sent in batches and retried one by one."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from agent_client.replies import read_results
from agent_client.retries import RetryPolicy
from agent_client.transports import AsyncTransport
from voiceenv.errors import SetupError, VoiceEnvError
from voiceenv.rpc.micro_batcher import MicroBatcher, closed_error
from voiceenv.rpc.wire import parse
from voiceenv.v1 import env_pb2 as pb

_LONGEST_TICK = 0.5  # Seconds.


@dataclass(slots=True)
class _Waiting:
    data: bytes
    future: "asyncio.Future[pb.Transition]"
    since: float
    count: int = 1
    failures: int = 0
    error: VoiceEnvError | None = None


class Batcher:
    def __init__(self, transport: AsyncTransport, timeout: float | None = None) -> None:
        self._transport, self._retry_policy = transport, RetryPolicy(timeout, self._clock)
        self._micro_batcher: MicroBatcher[_Waiting] = MicroBatcher(self._send)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False
        self._elapsed, self._last_answer, self._last_tick = 0.0, 0.0, time.monotonic()

    def submit(self, command: bytes) -> "asyncio.Future[pb.Transition]":
        """The command's transition, once any retries are done."""
        future: asyncio.Future[pb.Transition] = self._own_loop().create_future()
        self._micro_batcher.add(_Waiting(command, future, self._clock()))
        return future

    async def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        since, failures = self._clock(), 0
        while True:
            self._own_loop()
            try:
                return parse(pb.DescribeResponse, await self._call("Describe", request.SerializeToString(), since))
            except asyncio.CancelledError:
                if self._closed:  # Closing a channel cancels its calls.
                    raise closed_error() from None
                raise
            except VoiceEnvError as error:
                await asyncio.sleep(self._retry_policy.pause(error, since, failures) * RetryPolicy.spread())
                failures += 1

    async def close(self) -> None:
        self._closed = True
        await self._micro_batcher.close()
        await self._transport.close()

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.get_running_loop()
        if self._closed:
            raise closed_error()
        if loop is not self._loop:
            if self._loop:
                raise SetupError("an AsyncClient belongs to the event loop of its first call; make one in each loop")
            self._loop = loop
            self._tick()
        return loop

    def _clock(self) -> float:
        """Stands still while the user's code blocks the event loop: that time is not the server's to answer for."""
        now = time.monotonic()
        self._elapsed += min(now - self._last_tick, _LONGEST_TICK)
        self._last_tick = now
        return self._elapsed

    def _tick(self) -> None:
        self._clock()
        if not self._closed:
            asyncio.get_running_loop().call_later(_LONGEST_TICK / 2, self._tick)

    async def _send(self, request: bytes, batch: list[_Waiting]) -> None:
        results: Sequence[pb.Transition | VoiceEnvError]
        for waiting in batch:
            if not waiting.failures:  # Queueing behind commands that are being answered is no fault of the server's.
                waiting.since = max(waiting.since, self._last_answer)
        try:
            reply = await self._call("Play", request, min([waiting.since for waiting in batch]))
            results = read_results(reply, len(batch))
            if not all(isinstance(result, VoiceEnvError) for result in results):
                self._last_answer = self._clock()
        except VoiceEnvError as error:
            results = [error] * len(batch)
        spread = 0.0  # One for the batch, so that what failed together is sent again together.
        for waiting, result in zip(batch, results, strict=True):
            if waiting.future.done():
                continue  # Its coroutine was cancelled.
            if isinstance(result, VoiceEnvError):
                self._retry(waiting, result, spread := spread or RetryPolicy.spread())
            else:
                waiting.future.set_result(result)

    def _retry(self, waiting: _Waiting, error: VoiceEnvError, spread: float) -> None:
        waiting.error = RetryPolicy.clearer(waiting.error, error)
        try:
            pause = self._retry_policy.pause(waiting.error, waiting.since, waiting.failures)
        except VoiceEnvError as final:
            waiting.future.set_exception(final.with_traceback(None))
        else:
            waiting.failures += 1
            waiting.future.get_loop().call_later(pause * spread, self._micro_batcher.add, waiting)

    async def _call(self, method: str, request: bytes, since: float) -> bytes:
        seconds = self._retry_policy.attempt_seconds(since, self._micro_batcher.bytes_in_flight)
        reply = await self._transport.call(method, request, seconds)
        self._retry_policy.heard_from_server()
        return reply
