"""Reads what a piece of reasoning concludes and which evidence it cites, with no model.

Text becomes roles (`words`, from the tables in `vocabulary`), the roles are cut into clauses (`sentences`), each
clause is read alone (`clauses`, `claims`), and then they are added up (`argument`, `citations`).
"""

from functools import lru_cache

from grader_service.classic.reasoning.argument import weigh
from grader_service.classic.reasoning.words import encode, roles_of

__all__ = ["read_reasoning"]

CACHED_TEXTS = 4096
LONGEST_CACHED_TEXT = 128  # words and punctuation marks


def _read(codes: tuple[int, ...]) -> tuple[int | None, frozenset[str]]:
    return weigh(roles_of(codes))


_read_cached = lru_cache(CACHED_TEXTS)(_read)


def read_reasoning(text: str) -> tuple[int | None, frozenset[str]]:
    """Return the conclusion (0 real, 1 fake, None if absent or unclear) and the kinds of evidence cited."""
    codes = encode(text)
    return _read_cached(codes) if len(codes) <= LONGEST_CACHED_TEXT else _read(codes)
