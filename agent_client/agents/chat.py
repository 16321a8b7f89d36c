"""Calls a chat endpoint, and sorts its failures: try again, give up the episode, or stop the run."""

import asyncio
import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from agent_client.agents.base import AgentFailure
from agent_client.agents.keys import KEY_VARIABLES
from agent_client.agents.llm_settings import LlmSettings
from agent_client.retries import jitter
from voiceenv.errors import SetupError, quoted
from voiceenv.rpc.endpoints import is_loopback

LONGEST_WAIT = 600  # Seconds. A Retry-After beyond it stops the run, which can be resumed.
MAX_REPLY_CHARACTERS = 200_000
_CONNECT_SECONDS = 10

_UNKNOWN_MODEL = re.compile(
    r"model_not_(found|supported)|(unknown|invalid|no such) model|not a valid model"
    r"|model\b[^{}]{0,120}(not exist|not found|not supported by any)",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[ _]key.{0,20}(invalid|not valid)|(invalid|incorrect|valid)[ _]api[ _]key", re.IGNORECASE)
_FEATURE = re.compile(r"\btools?\b|tool_|response_format|json_schema", re.IGNORECASE)
_LACKING = re.compile(r"support|require|implement|enable", re.IGNORECASE)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.IGNORECASE)


class UnsupportedRequest(AgentFailure):
    """The endpoint did not take the request, and may take one with fewer features."""


class TransientError(Exception):
    """A failure that another try may not meet. `wait` is what Retry-After asked for, in seconds."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


@dataclass(frozen=True)
class Reply:
    text: str
    thinking: str
    calls: list[dict[str, Any]]  # As the endpoint sent them.
    cut_short: bool
    tokens: tuple[int, int] | None  # Of the prompt and the completion, if the endpoint counts them.


class Chat:
    def __init__(self, settings: LlmSettings) -> None:
        import openai

        self._settings, url = settings, urlsplit(settings.base_url)
        self._client = openai.AsyncOpenAI(
            base_url=url._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            api_key=settings.key or "none",
            max_retries=0,  # Its own retries would each wait alone, and would cut a long Retry-After short.
            timeout=openai.Timeout(settings.timeout, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(trust_env=False) if is_loopback(settings.host) else None,
        )
        self._quiet_until = 0.0  # A Retry-After holds back every episode, since they share the limit.
        self._reached = False

    async def complete(self, messages: list[dict[str, Any]], **options: Any) -> Reply:
        """Raises AgentFailure if the episode cannot go on, and SetupError if no episode can."""
        settings, failures = self._settings, 0
        request = {"model": settings.model, "messages": messages, "temperature": settings.temperature, **options}
        if settings.max_tokens:
            request["max_tokens"] = settings.max_tokens
        while True:
            while (wait := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            try:
                return await self._attempt(request)
            except TransientError as failure:
                if (failure.wait or 0) > LONGEST_WAIT:
                    raise SetupError(f"{failure}; it asks for a pause of {failure.wait:.0f} s, so try later") from None
                self._quiet_until = max(self._quiet_until, time.monotonic() + (failure.wait or 0))
                failures += 1
                if not self._reached and failures > min(settings.retries, 2):
                    raise SetupError(f"{failure}; check API_BASE_URL, and that the server is up") from None
                if failures > settings.retries:
                    raise AgentFailure(f"{failure} (tries: {failures})") from None
                if failure.wait is None:
                    await asyncio.sleep(min(30, 2.0 ** (failures - 1)) * jitter())

    async def close(self) -> None:
        await self._client.close()

    async def _attempt(self, request: dict[str, Any]) -> Reply:
        import openai

        settings = self._settings
        try:  # The client's own time-out is for each read, so an endpoint that trickles would never meet it.
            call = self._client.chat.completions.with_raw_response.create(**request)
            response = (await asyncio.wait_for(call, settings.timeout)).http_response
        except (asyncio.TimeoutError, openai.APIConnectionError) as error:
            cause = error.__cause__ or error
            # By name, since the package that defines them depends on the version of openai.
            connected = type(cause).__name__ not in ("ConnectError", "ConnectTimeout", "ProxyError")
            self._reached |= connected
            if connected and isinstance(error, (asyncio.TimeoutError, openai.APITimeoutError)):
                raise TransientError(f"{settings.address} did not answer within {settings.timeout:g} s") from None
            raise TransientError(
                f"cannot reach {settings.address}: {self._excerpt(str(cause) or repr(cause))}"
            ) from None
        except openai.APIStatusError as error:
            response = error.response
        self._reached = True
        if response.status_code != 200:
            raise self._explain(response.status_code, response.text, response.headers)
        return self._read(response.text)

    def _explain(self, status: int, body: str, headers: Mapping[str, str]) -> Exception:
        settings = self._settings
        said = f"{settings.address} answered HTTP {status} ({self._excerpt(body)})"
        key = settings.key_variable
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
            fix = f"check that {key} is valid and may use this model" if key else f"set {' or '.join(KEY_VARIABLES)}"
            return SetupError(f"{said}; {fix}")
        if status == 402 or (status == 429 and "insufficient_quota" in body):
            return SetupError(f"{said}; add credit to the account, or set API_BASE_URL to another endpoint")
        if status in (400, 404, 422) and _UNKNOWN_MODEL.search(body):
            return SetupError(f"{said}; check MODEL_NAME, which is {quoted(settings.model)}")
        if status in (400, 413, 422) and _TOO_LONG.search(body):
            return AgentFailure(said)
        if _FEATURE.search(body) and (status in (400, 404, 422) or (status in (500, 501) and _LACKING.search(body))):
            return UnsupportedRequest(said)
        if status in (404, 405, 410) or status < 400:
            return SetupError(f"{said}; check MODEL_NAME, and API_BASE_URL, which usually ends in /v1")
        if status in (408, 409, 425, 429) or status >= 500:
            return TransientError(said, retry_after(headers))
        for parameter in ("temperature", "max_tokens"):
            if parameter in body:
                return SetupError(f"{said}; change --{parameter.replace('_', '-')}")
        return UnsupportedRequest(said)

    def _read(self, body: str) -> Reply:
        try:
            answer = self._clean(json.loads(body))
            choice = answer["choices"][0]
            message, finish = choice["message"], choice.get("finish_reason")
            text = message.get("content") or message.get("refusal") or ""
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part.get("type") == "text")
            thinking = message.get("reasoning_content") or message.get("reasoning") or ""
            calls = [call for call in message.get("tool_calls") or () if isinstance(call["function"], dict)]
            if finish == "error" or not isinstance(text, str):
                raise ValueError(finish)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise TransientError(f"{self._settings.address} sent no chat completion ({self._excerpt(body)})") from None
        if finish == "content_filter":
            raise AgentFailure(f"the content filter of {self._settings.address} withheld the reply")
        usage = answer["usage"] if isinstance(answer.get("usage"), dict) else {}
        tokens: Any = usage.get("prompt_tokens"), usage.get("completion_tokens")
        counted = all(isinstance(count, int) for count in tokens)
        thinking = thinking if isinstance(thinking, str) else ""
        return Reply(text, thinking, calls, finish == "length", tokens if counted else None)

    def _clean(self, value: Any) -> Any:
        """Every string in a JSON value without the key, within the limit, and fit for UTF-8."""
        if isinstance(value, str):
            return self._settings.redact(value)[:MAX_REPLY_CHARACTERS].encode(errors="replace").decode()
        if isinstance(value, dict):
            return {self._clean(name): self._clean(item) for name, item in value.items()}
        return [self._clean(item) for item in value] if isinstance(value, list) else value

    def _excerpt(self, body: str) -> str:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            error = json.loads(body)["error"]
            body = str(error["message"] if isinstance(error, dict) else error)
        return quoted(" ".join(self._settings.redact(body).split()), 300)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks to be left alone for."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
            return max(0, email.utils.mktime_tz(date) - time.time())
    return None
