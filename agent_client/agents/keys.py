"""Chooses the API key that an endpoint may be sent, and keeps keys out of what is saved or shown."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial

from voiceenv.rpc.endpoints import is_loopback

KEY_VARIABLES = ("HF_TOKEN", "OPENAI_API_KEY")

_VARIABLE_OF_DOMAIN = {"huggingface.co": "HF_TOKEN", "huggingface.cloud": "HF_TOKEN", "openai.com": "OPENAI_API_KEY"}
_LONG_KEY = 12  # A shorter key, such as "EMPTY", may be part of an ordinary word.
# People give a local server such words as its key. They are no secrets, and a model's verdict may hold them.
_PLACEHOLDERS = ("fake", "real", "none", "null", "empty", "dummy", "test", "local", "model", "text", "token", "true")


def read_key(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def required_variable(host: str) -> str | None:
    """Return the one variable whose key may go to this host, if the host is Hugging Face's or OpenAI's."""
    host = f".{host.rstrip('.')}"
    return next((name for domain, name in _VARIABLE_OF_DOMAIN.items() if host.endswith(f".{domain}")), None)


def choose_key_variable(host: str) -> str:
    """Return the variable whose key is sent to a host when the user names none, or "" to send no key.

    Many people keep a Hugging Face token in their environment for downloads. So such a token goes only to Hugging Face,
    or to a server on this machine if there is no other key.
    """
    required = required_variable(host)
    names = [name for name in ([required] if required else KEY_VARIABLES) if read_key(name)]
    other_keys = [name for name in names if not is_hugging_face_token(read_key(name))]
    allowed = other_keys or (names if required == "HF_TOKEN" or is_loopback(host) else [])
    return allowed[0] if allowed else ""


def is_hugging_face_token(key: str) -> bool:
    return key.startswith("hf_")


def redactor(secrets: Iterable[str]) -> Callable[[str], str]:
    """Return a function that replaces each secret in a text by "[key]", also where it is escaped or partly masked."""
    patterns = []
    for secret in sorted(secrets, key=len, reverse=True):
        spelt = "".join(map(_spellings, secret))
        if len(secret) >= _LONG_KEY:
            patterns += [spelt, re.escape(secret[:4]) + r"[\w-]{0,16}(?:\*{3,}|\.{3})[\w-]*"]
        elif len(secret) >= 4 and secret.lower() not in _PLACEHOLDERS:
            patterns.append(rf"(?<!\w){spelt}(?!\w)")
    return partial(re.compile("|".join(patterns)).sub, "[key]") if patterns else str


def _spellings(character: str) -> str:
    """Return a pattern for one character of a key. Punctuation may come back escaped for JSON or for a URL."""
    if character.isalnum():
        return character
    return rf"(?:\\?{re.escape(character)}|(?i:(?:%|\\u00){ord(character):02x}))"
