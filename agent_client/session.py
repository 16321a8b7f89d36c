"""Blocking calls to the env service, with retries."""

import time
from collections.abc import Sequence

from agent_client.replies import read_results
from agent_client.retries import RetryPolicy
from agent_client.transports import Transport
from voiceenv.errors import VoiceEnvError
from voiceenv.rpc.wire import batches, parse
from voiceenv.v1 import env_pb2 as pb


class Session:
    def __init__(self, transport: Transport, timeout: float | None = None) -> None:
        self._transport, self._retry_policy = transport, RetryPolicy(timeout)

    def play(self, commands: Sequence[bytes]) -> list[pb.Transition | VoiceEnvError]:
        """Each command's transition or refusal, in one message where they fit. Raises if the service stays away."""
        results: dict[int, pb.Transition | VoiceEnvError] = {}
        waiting = list(range(len(commands)))
        since, failures, error = time.monotonic(), 0, None
        while waiting:
            pending = [commands[index] for index in waiting]
            for batch in batches(pending):
                results.update(zip(waiting[batch], self._attempt(pending[batch], since), strict=True))
            again = {i: found for i in waiting if isinstance(found := results[i], VoiceEnvError) and found.retryable}
            if waiting := list(again):
                error = RetryPolicy.clearer(error, again[waiting[0]])
                time.sleep(self._retry_policy.pause(error, since, failures) * RetryPolicy.spread())
                failures += 1
        return [results[index] for index in range(len(commands))]

    def submit(self, command: bytes) -> pb.Transition:
        (result,) = self.play([command])
        if isinstance(result, VoiceEnvError):
            raise result
        return result

    def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        since, failures = time.monotonic(), 0
        while True:
            try:
                return parse(pb.DescribeResponse, self._call("Describe", request.SerializeToString(), since))
            except VoiceEnvError as error:
                time.sleep(self._retry_policy.pause(error, since, failures) * RetryPolicy.spread())
                failures += 1

    def close(self) -> None:
        self._transport.close()

    def _attempt(self, commands: Sequence[bytes], since: float) -> Sequence[pb.Transition | VoiceEnvError]:
        try:
            return read_results(self._call("Play", b"".join(commands), since), len(commands))
        except VoiceEnvError as error:
            if not error.retryable:
                raise
            return [error] * len(commands)

    def _call(self, method: str, request: bytes, since: float) -> bytes:
        reply = self._transport.call(method, request, self._retry_policy.attempt_seconds(since, len(request)))
        self._retry_policy.heard_from_server()
        return reply
