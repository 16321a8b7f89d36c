"""A user's own agent: a class with `act(observation)`, made anew for each episode."""

import asyncio
import hashlib
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_client.agents.base import Agent, AgentFailure
from agent_client.agents.keys import KEY_VARIABLES, redactor
from agent_client.agents.recorder import EpisodeRecorder
from voiceenv.errors import ActionError, SetupError, quoted


class Custom(Agent):
    def __init__(self, spec: str) -> None:
        self.name = spec
        self._make, self._source = _load(spec)
        # Off the event loop, which a slow agent would starve, and on one thread, so that its code needs no locks.
        self._thread = ThreadPoolExecutor(1, "agent")

    @property
    def settings(self) -> dict[str, Any]:
        return {"source_hash": self._source}  # So that one run never mixes two versions of the agent.

    async def play(self, recorder: EpisodeRecorder) -> None:
        player = await self._call(self._make)
        with suppress(ActionError):  # An illegal action is the agent's own choice, and forfeits.
            while not recorder.done:
                await recorder.step(await self._call(lambda: player.act(recorder.observation)))

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _call(self, function: Callable[[], Any]) -> Any:
        def guarded() -> Any:
            try:
                return function()
            except BaseException as error:  # A future cannot carry StopIteration, and SystemExit would end the run.
                raise AgentFailure(_cause(error)) from error

        result = await asyncio.get_running_loop().run_in_executor(self._thread, guarded)
        try:
            return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            raise AgentFailure(_cause(error)) from error


def _load(spec: str) -> tuple[Callable[[], Any], str]:
    """The class, and a hash of its module's file."""
    source, _, attribute = spec.rpartition(":")
    if not source or not attribute.isidentifier():
        raise SetupError(f"the agent {quoted(spec)} is not MODULE:CLASS or FILE.py:CLASS", field="agent")
    folder, module_name = os.getcwd(), source
    if is_file := source.endswith(".py"):
        if not os.path.isfile(source):
            raise SetupError(f"cannot load the agent {quoted(spec)}: there is no such file", field="agent")
        folder, module_name = os.path.dirname(os.path.abspath(source)), Path(source).stem
    sys.path.insert(0, folder)
    try:
        module = importlib.import_module(module_name)
        if is_file and not os.path.samefile(module.__file__ or folder, source):
            raise ImportError(f"another module is already named {module_name}; rename the file")
        make: Callable[[], Any] = getattr(module, attribute)
    except (Exception, SystemExit) as error:
        raise SetupError(f"cannot load the agent {quoted(spec)}: {_cause(error)}", field="agent") from error
    if not callable(make) or (inspect.isclass(make) and not callable(getattr(make, "act", None))):
        raise SetupError(f"{quoted(spec)} is not a class with a method act(observation)", field="agent")
    file = Path(getattr(module, "__file__", None) or "")
    return make, hashlib.sha256(file.read_bytes() if file.is_file() else b"").hexdigest()[:16]


def _cause(error: BaseException) -> str:
    """The exception, and the line that raised it."""
    ours = (__file__, importlib.__file__)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename not in ours and f.filename[:1] != "<"]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    message = redactor(os.environ.get(name, "").strip() for name in KEY_VARIABLES)(str(error))
    return f"{type(error).__name__}: {message[:500]}{place}"
