"""The gateway's connection to the env service."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from grpc_health.v1.health_pb2 import HealthCheckResponse

from agent_client.batching import Batcher
from agent_client.commands import check_name
from agent_client.retries import ATTEMPT_SECONDS
from voiceenv.errors import SetupError, VoiceEnvError
from voiceenv.rpc.channels import AsyncGrpcTransport
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.rpc.service_names import ENV_SERVICE
from voiceenv.specs import TaskSpec
from voiceenv.v1 import env_pb2 as pb
from voiceenv_gateway.limits import RETRY_SECONDS

_KEPT_SPECS = 256
_PROBE_SECONDS = 2
_PROBE_KEPT_SECONDS = 0.25  # Health needs no token, so one probe answers all the requests in this time.


@dataclass(frozen=True)
class Health:
    """Each service is "up", "down" or "unknown". The env service is "not_ready" when it answers but cannot play."""

    env: str
    grader: str
    cause: str = ""


class Upstream:
    """Batches the commands of all callers, and probes the health of the services."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._transport = AsyncGrpcTransport(endpoint, ENV_SERVICE, "Play")
        self._readiness = AsyncGrpcTransport(endpoint, "grpc.health.v1.Health")
        self._batcher = Batcher(self._transport, RETRY_SECONDS)
        self._probe: asyncio.Task[Health] | None = None
        self._probed_at = 0.0
        self._specs: dict[tuple[str, str], TaskSpec] = {}

    async def submit(self, command: bytes) -> pb.Transition:
        with own_token():
            return await self._batcher.submit(command)

    async def describe(self, include_distributions: bool = False, fingerprint: str = "") -> pb.DescribeResponse:
        request = pb.DescribeRequest(include_distributions=include_distributions, dataset_fingerprint=fingerprint)
        with own_token():
            return await self._batcher.describe(request)

    async def audio(self, episode: bytes) -> pb.GetAudioResponse:
        with own_token():
            return await self._batcher.audio(episode)

    async def spec(self, task_name: str, fingerprint: str = "") -> TaskSpec:
        """A version never changes, so the spec for a named version is kept."""
        key = check_name(task_name, "task_name"), check_name(fingerprint, "dataset_fingerprint")
        if key in self._specs:
            return self._specs[key]
        with own_token():
            spec = await self._batcher.spec(task_name, fingerprint)
        if len(self._specs) >= _KEPT_SPECS:
            self._specs.clear()
        self._specs[task_name, spec.dataset_fingerprint] = spec
        return spec

    async def relay(self, method: str, request: bytes, timeout: float = ATTEMPT_SECONDS) -> bytes:
        """One attempt, for a caller that retries by itself."""
        with own_token():
            return await self._transport.call(method, request, timeout)

    async def health(self) -> Health:
        now = time.monotonic()
        if not self._probe or (self._probe.done() and now > self._probed_at + _PROBE_KEPT_SECONDS):
            self._probe, self._probed_at = asyncio.create_task(self._probe_services()), now
        return await asyncio.shield(self._probe)

    async def _probe_services(self) -> Health:
        try:
            await self.relay("Describe", b"", _PROBE_SECONDS)
            readiness = HealthCheckResponse.FromString(await self._readiness.call("Check", b"", _PROBE_SECONDS))
        except VoiceEnvError as error:
            return Health("down" if error.reason == "UNAVAILABLE" else "not_ready", "unknown", str(error))
        if readiness.status != HealthCheckResponse.SERVING:  # Describe succeeded, so the grader is what is missing.
            return Health("up", "down", "the env service cannot reach its grader, so no episode can end")
        return Health("up", "up")

    async def close(self) -> None:
        await self._batcher.close()
        await self._readiness.close()


@contextmanager
def own_token() -> Iterator[None]:
    """Reports a rejection of the gateway's own token as a setup error, so that callers do not blame their tokens."""
    try:
        yield
    except SetupError as error:
        if error.reason != "UNAUTHENTICATED":
            raise
        raise SetupError("the env service refuses the gateway's token; give both the same VOICEENV_TOKEN") from None
