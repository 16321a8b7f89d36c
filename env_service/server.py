"""The gRPC shell of the env service."""

import math
import os

from env_service.batch_reply import BatchReply
from env_service.core import Environment
from env_service.dataset_store import DatasetStore
from env_service.grader_client import GraderClient
from voiceenv.errors import VoiceEnvError
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.rpc.serving.admission import CALL_BYTES, Call, Handler
from voiceenv.rpc.serving.metrics import Metrics
from voiceenv.rpc.serving.server import ServerSettings, serve
from voiceenv.rpc.wire import batches, error_from_wire, parse
from voiceenv.v1 import env_pb2 as pb

LONGEST_WAIT = 120.0  # Seconds for a grade, queueing included, if the caller sets no earlier deadline.


class EnvServicer:
    def __init__(self, environment: Environment, grader: Endpoint, metrics: Metrics) -> None:
        self._environment, self._metrics = environment, metrics
        self._grader = GraderClient(grader)

    def handlers(self) -> dict[str, Handler]:
        return {"Reset": self._reset, "Step": self._step, "Play": self._play, "Describe": self._describe}

    async def _play(self, request: bytes, call: Call) -> bytes:
        return await self._finish(self._environment.play(request), call)

    async def _reset(self, request: bytes, call: Call) -> bytes:
        return await self._one(pb.Command(reset=parse(pb.ResetRequest, request)), call)

    async def _step(self, request: bytes, call: Call) -> bytes:
        return await self._one(pb.Command(step=parse(pb.StepRequest, request)), call)

    async def _describe(self, request: bytes, _: Call) -> bytes:
        return self._environment.describe(parse(pb.DescribeRequest, request)).SerializeToString()

    async def _one(self, command: pb.Command, call: Call) -> bytes:
        turn = self._environment.carry_out([command])
        reply = await self._finish(turn, call, count_refusals=False)  # The gate counts what is raised.
        result = pb.PlayResponse.FromString(reply).results[0]
        if result.HasField("error"):
            raise error_from_wire(result.error)
        return result.SerializeToString()  # Its transition has the field number of ResetResponse's and StepResponse's.

    async def _finish(self, turn: BatchReply, call: Call, count_refusals: bool = True) -> bytes:
        if turn.trajectories:
            call.hold(CALL_BYTES + turn.size())
            for batch in batches(turn.trajectories):
                # Early enough for the caller to hear that it was the grader that failed.
                seconds = min(LONGEST_WAIT, 0.75 * (call.context.time_remaining() or math.inf))
                try:
                    turn.settle(batch, await self._grader.grade(turn.trajectories[batch], seconds))
                    self._metrics.add("episodes_total", batch.stop - batch.start)
                except VoiceEnvError as error:
                    turn.settle(batch, error)
        reply = turn.reply()
        self._metrics.add("items_total", len(turn.results))
        for reason in turn.refusals if count_refusals else ():
            self._metrics.refused(reason)
        return reply

    async def check(self) -> None:
        self._environment.library.current()
        await self._grader.grade([], LONGEST_WAIT)

    async def close(self) -> None:
        await self._grader.close()


def serve_env(settings: ServerSettings, data: str | os.PathLike[str] | None, grader: Endpoint) -> None:
    environment = Environment(DatasetStore(data, may_be_empty=True))
    grader.check()
    descriptor = pb.DESCRIPTOR.services_by_name["EnvService"]
    serve("env", descriptor, lambda metrics: EnvServicer(environment, grader, metrics), settings)
