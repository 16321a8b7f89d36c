"""The routes by which the dashboard watches the reference agents. They are not a public interface.

Fitting an agent takes seconds of CPU, most of them holding the GIL. So the agents run in a child process, which is
started when the dashboard first asks for one.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import count

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from voiceenv.errors import UnavailableError
from voiceenv.rpc.endpoints import Endpoint
from voiceenv.rpc.wire import error_from_wire
from voiceenv.v1.error_pb2 import Error
from voiceenv_gateway.documents import JsonObject, write_json
from voiceenv_gateway.json_env import JsonEnv
from voiceenv_gateway.responses import json_response
from voiceenv_gateway.upstream import Upstream, own_token

ANSWER_SECONDS = 10  # After this long the reply is 202, the work goes on, and the page asks again.
_MAX_LINE_BYTES = 1 << 20


class ReferenceAgents:
    """Checks each request against the env service, and passes it on to the child process."""

    def __init__(self, env: JsonEnv, upstream: Upstream) -> None:
        self._env, self._upstream = env, upstream
        self._worker: _Worker | None = None

    def routes(self) -> list[Route]:
        return [Route("/web/agent/actions", self._actions), Route("/web/agent/results", self._results)]

    async def _actions(self, request: Request) -> Response:
        """Return what an agent does in one episode, for the page to replay."""
        reset = dict(request.query_params)
        agent = reset.pop("agent", "")
        start = await self._env.reset(reset)
        setup = start.setup
        episode = {"agent": agent, "split": setup.split, "seed": setup.seed}
        return await self._ask(start.observation.task_name, setup.dataset_fingerprint, episode)

    async def _results(self, request: Request) -> Response:
        """Return the mean results of each reference agent on one task."""
        spec = await self._upstream.spec(request.query_params.get("task_name", ""))
        return await self._ask(spec.name, spec.dataset_fingerprint, None)

    async def _ask(self, task_name: str, fingerprint: str, episode: JsonObject | None) -> Response:
        if not (self._worker and self._worker.is_running):
            self._worker = _Worker(self._upstream.endpoint)
        question = {"task_name": task_name, "fingerprint": fingerprint, "episode": episode}
        try:
            with own_token():
                return json_response(await asyncio.wait_for(self._worker.ask(question), ANSWER_SECONDS))
        except asyncio.TimeoutError:
            return json_response({"pending": True}, 202)

    async def close(self) -> None:
        if self._worker:
            await self._worker.close()


class _Worker:
    """A process that runs reference_worker.py. Questions and answers are lines of JSON, matched by their `id`."""

    def __init__(self, target: Endpoint) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "voiceenv_gateway.reference_worker"],
                stdin=theirs.fileno(),  # It exits when this closes, even if the gateway was killed.
                stdout=subprocess.DEVNULL,
                env={**os.environ, "PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the gateway, which then stops it.
            )
        ca_file = os.fspath(target.ca_file) if target.ca_file and target.target.startswith("grpcs://") else None
        ours.sendall(f"{write_json({'target': target.target, 'token': target.token, 'ca_file': ca_file})}\n".encode())
        self._ids = count()
        self._waiting: dict[int, asyncio.Future[JsonObject]] = {}
        self._streams = asyncio.ensure_future(asyncio.open_connection(sock=ours, limit=_MAX_LINE_BYTES))
        self._reading = asyncio.create_task(self._read_answers())

    @property
    def is_running(self) -> bool:
        return not self._reading.done()

    async def ask(self, question: JsonObject) -> JsonObject:
        number = next(self._ids)
        self._waiting[number] = future = asyncio.get_running_loop().create_future()
        try:
            _, writer = await asyncio.shield(self._streams)
            if not writer.is_closing():
                writer.write(f"{write_json({'id': number, **question})}\n".encode())
            await asyncio.wait([future, self._reading], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not future.done():
            raise UnavailableError("the reference agents' process stopped; the next request starts another")
        if "error" in future.result():
            raise error_from_wire(Error(**future.result()["error"]))
        answer: JsonObject = future.result()["answer"]
        return answer

    async def _read_answers(self) -> None:
        reader, writer = await asyncio.shield(self._streams)
        try:
            with suppress(ConnectionError):
                while (line := await reader.readline()).endswith(b"\n"):
                    message = json.loads(line)
                    if future := self._waiting.get(message["id"]):
                        future.set_result(message)
        finally:
            writer.close()
            self._process.kill()
            await asyncio.to_thread(self._process.wait)

    async def close(self) -> None:
        self._process.kill()
        await self._reading
