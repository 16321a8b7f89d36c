"""The env service's client of the grader."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from voiceenv.errors import SetupError, UnavailableError, VoiceEnvError
from voiceenv.rpc.channels import AsyncGrpcTransport
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.rpc.micro_batcher import MicroBatcher, extra_timeout
from voiceenv.rpc.service_names import GRADER_SERVICE
from voiceenv.rpc.wire import parse
from voiceenv.v1.grader_pb2 import GradeResult, GradeStreamResponse

CALL_SECONDS = 5


@dataclass(slots=True)
class _Batch:
    """The encoded trajectories of one Play message, and the future of their results."""

    data: bytes
    count: int
    future: "asyncio.Future[Sequence[GradeResult]]"


class GraderClient:
    """Sends the trajectories of one message together, and with those of any other messages that are waiting."""

    def __init__(self, grader: Endpoint) -> None:
        self._transport = AsyncGrpcTransport(grader, GRADER_SERVICE, "GradeStream")
        self._micro_batcher: MicroBatcher[_Batch] = MicroBatcher(self._send)

    async def grade(self, trajectories: Sequence[bytes], seconds: float) -> Sequence[GradeResult]:
        """Grade the encoded entries of a GradeRequest, waiting for at most `seconds`."""
        loop = asyncio.get_running_loop()
        batch = _Batch(b"".join(trajectories), len(trajectories), loop.create_future())
        timer = loop.call_later(seconds, _give_up, batch)
        self._micro_batcher.add(batch)
        try:
            return await batch.future
        finally:
            timer.cancel()

    async def close(self) -> None:
        await self._micro_batcher.close()
        await self._transport.close()

    async def _send(self, request: bytes, batches: list[_Batch]) -> None:
        try:
            reply = await self._transport.call(
                "GradeStream", request, CALL_SECONDS + extra_timeout(self._micro_batcher.bytes_in_flight)
            )
        except SetupError as error:  # It is reworded, so that the caller does not think that its own token is wrong.
            raise UnavailableError(f"the env service cannot use its grader: {error}", "GRADER_UNAVAILABLE") from None
        except UnavailableError as error:
            raise _unavailable(str(error)) from None
        results, start = parse(GradeStreamResponse, reply).results, 0
        if len(results) != sum([batch.count for batch in batches]):
            raise VoiceEnvError("the grader sent the wrong number of results")
        for batch in batches:
            if not batch.future.done():
                batch.future.set_result(results[start : start + batch.count])
            start += batch.count


def _give_up(batch: _Batch) -> None:
    if not batch.future.done():
        batch.future.set_exception(_unavailable("it did not answer in time"))


def _unavailable(cause: str) -> UnavailableError:
    return UnavailableError(f"the grader is unavailable: {cause}", "GRADER_UNAVAILABLE")
