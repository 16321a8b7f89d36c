"""Reads a chat completion: the model's reply, and what it used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_client.agents.replies.dialogue import Reply

# The fields of a message in which endpoints return thinking. Only the first two are always text.
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content")

# Patterns for finish reasons, to which endpoints add prefixes and suffixes of their own.
_MALFORMED = re.compile(r"malformed|unexpected_tool_call")
_FILTERED = re.compile(
    r"filter|safety|prohibited|blocklist|recitation|spii|sensitive|guardrail|moderat|refusal|blocked"
)
_CUT_OFF = re.compile(r"length|max_\w*tokens|token_limit|context_window")
_ABORTED = re.compile(r"error|abort|cancel|timeout|insufficient_system_resource")


class NoCompletion(Exception):
    """The response holds no usable reply, through the endpoint's fault. Another try may succeed."""


@dataclass(frozen=True)
class Completion:
    """One answered request."""

    reply: Reply
    thinking_fields: Mapping[str, Any] = field(default_factory=dict)  # They are sent back with the reply.
    filtered: str = ""  # The finish reason, if a content filter withheld the reply.
    tokens: Mapping[str, int] = field(default_factory=dict)  # As in `Usage.tokens`.
    served_model: str = ""
    cost: float | None = None


def read_completion(body: Any, token_limit: object) -> Completion:
    """Read the JSON of a response with status 200. `token_limit` is the limit that the request set, if any."""
    try:
        return _read(body, token_limit)
    except (LookupError, TypeError, AttributeError):
        raise NoCompletion("no chat completion") from None


def _read(body: Any, token_limit: object) -> Completion:
    choice = body["choices"][0]
    finish = " ".join(str(choice.get(name) or "") for name in ("finish_reason", "native_finish_reason")).strip()
    usage = _object(body.get("usage"))
    tokens = _tokens(usage)
    served_model = body["model"][:200] if isinstance(body.get("model"), str) else ""
    cost = next((usage[name] for name in ("cost", "estimated_cost") if _is_amount(usage.get(name))), None)

    if _MALFORMED.search(finish.lower()):
        return Completion(Reply(malformed=finish), {}, "", tokens, served_model, cost)
    if _FILTERED.search(finish.lower()):
        return Completion(Reply(), {}, finish, tokens, served_model, cost)
    if _ABORTED.search(finish.lower()) or choice.get("error"):
        raise NoCompletion("a reply that it had aborted")

    message = choice["message"]
    text, thinking = _content(message)
    calls = [call for call in message.get("tool_calls") or () if isinstance(call["function"], dict)]
    if not calls and isinstance(message.get("function_call"), dict):
        calls = [{"function": message["function_call"]}]
    # Some servers report "stop" for a text that ran into the limit.
    at_limit = not calls and token_limit is not None and usage.get("completion_tokens") == token_limit
    cut_off = bool(_CUT_OFF.search(finish.lower())) or at_limit

    if not (text.strip() or thinking.strip() or calls):
        # An empty reply is the model's own doing only if the endpoint counted tokens of it, and claims no lost call.
        written = tokens.get("completion", 0) - (0 if cut_off else tokens.get("reasoning", 0))
        if written <= 0 or "tool_call" in finish:
            raise NoCompletion("an empty reply")
    thinking_fields = {name: message[name] for name in _THINKING_FIELDS if message.get(name)}
    return Completion(Reply(text, thinking, calls, cut_off), thinking_fields, "", tokens, served_model, cost)


def _content(message: dict[str, Any]) -> tuple[str, str]:
    """Return a message's text and its thinking. Mistral, among others, sends both as parts of the content."""
    content = message.get("content") or message.get("refusal") or ""
    thinking = next((message[name] for name in _THINKING_FIELDS[:2] if message.get(name)), "")
    if isinstance(content, list):
        thoughts = [part.get("thinking") or part.get("text") for part in content if _is_thought(part)]
        thinking = thinking or "".join(map(_joined_text, thoughts))
        content = _joined_text([part for part in content if not _is_thought(part)])
    if not isinstance(content, str):
        raise TypeError("the content is not text")
    return content, thinking if isinstance(thinking, str) else ""


def _is_thought(part: dict[str, Any]) -> bool:
    return part.get("type") in ("thinking", "reasoning") or part.get("thought") is True


def _joined_text(parts: Any) -> str:
    return parts if isinstance(parts, str) else "".join(p["text"] for p in parts or () if p.get("type") == "text")


def _tokens(usage: dict[str, Any]) -> dict[str, int]:
    """Return the token counts. "cached" is part of "prompt", and "reasoning" is part of "completion"."""
    prompt = _count(usage.get("prompt_tokens"), usage.get("input_tokens"))
    completion = _count(usage.get("completion_tokens"), usage.get("output_tokens"))
    if prompt is None or completion is None:
        return {}
    cached = _count(
        _object(usage.get("prompt_tokens_details")).get("cached_tokens"),
        *(usage.get(name) for name in ("prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens")),
    )
    details = _object(usage.get("completion_tokens_details"))
    reasoning = _count(details.get("reasoning_tokens"), usage.get("reasoning_tokens"))
    # Some endpoints, such as Gemini's, count thinking in the total alone. It is billed as output.
    if (unlisted := (_count(usage.get("total_tokens")) or 0) - prompt - completion) > 0:
        completion, reasoning = completion + unlisted, reasoning or unlisted
    counts = {"prompt": prompt, "completion": completion, "cached": cached, "reasoning": reasoning}
    return {name: value for name, value in counts.items() if value is not None}


def _count(*values: Any) -> int | None:
    return next((int(value) for value in values if _is_amount(value)), None)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e15


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
