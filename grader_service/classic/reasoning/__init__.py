"""Reads what a piece of reasoning concludes and which evidence it cites, with no model.

`words` tags each word of the text with a role, from the tables in `vocabulary`. `sentences` splits the roles into
clauses, `clauses` and `claims` parse each clause alone, and `argument` and `citations` combine the clauses.
"""

from functools import lru_cache

from grader_service.classic.reasoning.argument import read_argument
from grader_service.classic.reasoning.words import encode, roles_of

__all__ = ["read_reasoning"]

CACHED_TEXTS = 4096
LONGEST_CACHED_TEXT = 128  # words and punctuation marks


def _read(codes: tuple[int, ...]) -> tuple[int | None, frozenset[str]]:
    return read_argument(roles_of(codes))


_read_cached = lru_cache(CACHED_TEXTS)(_read)


def read_reasoning(text: str) -> tuple[int | None, frozenset[str]]:
    """Return the conclusion (0 real, 1 fake, None if absent or unclear) and the kinds of evidence cited."""
    codes = encode(text)
    return _read_cached(codes) if len(codes) <= LONGEST_CACHED_TEXT else _read(codes)
