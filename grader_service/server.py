"""The gRPC servicer of the grader."""

from grader_service.core import grade_batch
from voiceenv.rpc.serving.admission import Call, Handler
from voiceenv.rpc.serving.metrics import Metrics
from voiceenv.rpc.serving.scheduling import SMALL_MESSAGE_BYTES
from voiceenv.rpc.serving.server import ServerSettings, serve
from voiceenv.v1 import grader_pb2


class GraderServicer:
    """Passes each batch to the core, and counts its results."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def handlers(self) -> dict[str, Handler]:
        return {"Grade": self._grade, "GradeStream": self._grade}

    async def _grade(self, request: bytes, call: Call) -> bytes:
        if len(request) > SMALL_MESSAGE_BYTES:
            await call.take_turn(len(request))
        reply, count, error_reasons = grade_batch(request)
        self._metrics.add("items_total", count)
        self._metrics.add("episodes_total", count - len(error_reasons))
        for reason in error_reasons:
            self._metrics.count_error(reason)
        return reply

    async def check(self) -> None:
        """The grader depends on nothing, so it is always ready."""

    async def close(self) -> None:
        """The grader holds nothing that needs closing."""


def serve_grader(settings: ServerSettings) -> None:
    serve("grader", grader_pb2.DESCRIPTOR.services_by_name["GraderService"], GraderServicer, settings)
