"""The gRPC shell of the grader."""

from grader_service.core import grade_batch
from voiceenv.rpc.serving.admission import Call, Handler
from voiceenv.rpc.serving.metrics import Metrics
from voiceenv.rpc.serving.server import ServerSettings, serve
from voiceenv.v1 import grader_pb2


class GraderServicer:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def handlers(self) -> dict[str, Handler]:
        return {"Grade": self._grade, "GradeStream": self._grade}

    async def _grade(self, request: bytes, _: Call) -> bytes:
        reply, count, refusals = grade_batch(request)
        self._metrics.add("items_total", count)
        self._metrics.add("episodes_total", count - len(refusals))
        for reason in refusals:
            self._metrics.refused(reason)
        return reply

    async def check(self) -> None:
        """The grader depends on nothing."""

    async def close(self) -> None:
        """Nor does it hold anything."""


def serve_grader(settings: ServerSettings) -> None:
    serve("grader", grader_pb2.DESCRIPTOR.services_by_name["GraderService"], GraderServicer, settings)
