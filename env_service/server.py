"""The gRPC servicer of the env service."""

import math
import os

from env_service.batch_reply import BatchReply
from env_service.core import Environment
from env_service.damage_watch import DamageWatch
from env_service.dataset_store import DatasetStore
from env_service.grader_client import GraderClient
from voiceenv.errors import VoiceEnvError
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.rpc.joining import batches
from voiceenv.rpc.serving.admission import CALL_BYTES, Call, Handler
from voiceenv.rpc.serving.metrics import Metrics
from voiceenv.rpc.serving.scheduling import SMALL_MESSAGE_BYTES
from voiceenv.rpc.serving.server import ServerSettings, serve
from voiceenv.rpc.wire import error_from_wire, parse
from voiceenv.v1 import env_pb2 as pb

LONGEST_WAIT = 120.0  # The seconds to wait for a grade, queueing included, if the caller sets no earlier deadline.


class EnvServicer:
    """Passes each call to the core, and each finished episode to the grader."""

    def __init__(self, environment: Environment, grader: Endpoint, metrics: Metrics) -> None:
        self._environment, self._metrics = environment, metrics
        self._grader = GraderClient(grader)
        self._damage_watch = DamageWatch(environment.datasets)

    def handlers(self) -> dict[str, Handler]:
        return {
            "Reset": self._reset,
            "Step": self._step,
            "Play": self._play,
            "Describe": self._describe,
            "GetAudio": self._get_audio,
        }

    async def _play(self, request: bytes, call: Call) -> bytes:
        if len(request) > SMALL_MESSAGE_BYTES:
            await call.take_turn(len(request))
        reply = self._environment.play(request)
        await self._grade(reply, call)
        encoded = reply.encode()
        for reason in reply.error_reasons:
            self._metrics.count_error(reason)
        return encoded

    async def _reset(self, request: bytes, call: Call) -> bytes:
        transition = await self._execute_one(pb.Command(reset=parse(pb.ResetRequest, request)), call)
        return pb.ResetResponse(transition=transition).SerializeToString()

    async def _step(self, request: bytes, call: Call) -> bytes:
        transition = await self._execute_one(pb.Command(step=parse(pb.StepRequest, request)), call)
        return pb.StepResponse(transition=transition).SerializeToString()

    async def _describe(self, request: bytes, call: Call) -> bytes:
        await call.take_turn(len(request))  # Its request is small, but its reply is as much work as a batch.
        return self._environment.describe(parse(pb.DescribeRequest, request)).SerializeToString()

    async def _get_audio(self, request: bytes, _: Call) -> bytes:
        return self._environment.get_audio(parse(pb.GetAudioRequest, request)).SerializeToString()

    async def _execute_one(self, command: pb.Command, call: Call) -> pb.Transition:
        reply = self._environment.execute([command])
        await self._grade(reply, call)
        (result,) = pb.PlayResponse.FromString(reply.encode()).results
        if result.HasField("error"):
            raise error_from_wire(result.error)  # The admission interceptor counts it in the metrics.
        return result.transition

    async def _grade(self, reply: BatchReply, call: Call) -> None:
        self._metrics.add("items_total", len(reply.results))
        if not reply.trajectories:
            return
        call.hold(CALL_BYTES + reply.held_bytes())
        for batch in batches(reply.trajectories):
            # Give up before the caller's deadline, so that the caller learns that it was the grader that failed.
            seconds = min(LONGEST_WAIT, 0.75 * (call.context.time_remaining() or math.inf))
            try:
                reply.add_grades(batch, await self._grader.grade(reply.trajectories[batch], seconds))
                self._metrics.add("episodes_total", batch.stop - batch.start)
            except VoiceEnvError as error:
                reply.add_grades(batch, error)

    async def check(self) -> None:
        self._damage_watch.check()
        await self._grader.grade([], LONGEST_WAIT)

    async def close(self) -> None:
        await self._grader.close()


def serve_env(settings: ServerSettings, data: str | os.PathLike[str] | None, grader: Endpoint) -> None:
    environment = Environment(DatasetStore(data, may_be_empty=True))
    grader.check()
    descriptor = pb.DESCRIPTOR.services_by_name["EnvService"]
    serve(
        "env",
        descriptor,
        lambda metrics: EnvServicer(environment, grader, metrics),
        settings,
        environment.datasets.follow_pointers,
    )
