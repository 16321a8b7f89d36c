"""Both services' cores, wired together with no socket between them."""

import os
from typing import Any

from env_service.core import Environment
from env_service.dataset_store import DatasetStore
from grader_service.core import grade_batch
from voiceenv.rpc.wire import batches
from voiceenv.v1 import env_pb2, grader_pb2


class InProcessTransport:
    def __init__(self, data: str | os.PathLike[str] | None) -> None:
        self._data = None if data is None else os.path.abspath(data)
        self._environment = Environment(DatasetStore(data))

    def call(self, method: str, request: bytes, timeout: float) -> bytes:
        if method == "Describe":
            return self._environment.describe(env_pb2.DescribeRequest.FromString(request)).SerializeToString()
        turn = self._environment.play(request)
        for batch in batches(turn.trajectories):
            reply, _, _ = grade_batch(b"".join(turn.trajectories[batch]))
            turn.settle(batch, grader_pb2.GradeResponse.FromString(reply).results)
        return turn.reply()

    def close(self) -> None:
        """Its files close when it is collected."""

    def __reduce__(self) -> tuple[Any, ...]:
        return InProcessTransport, (self._data,)


class InProcessGraderTransport:
    def call(self, method: str, request: bytes, timeout: float) -> bytes:
        return grade_batch(request)[0]

    def close(self) -> None:
        """It holds nothing."""
