"""Turns text into word codes, and codes into roles. The first step is fast, and its result is the key of a cache."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, count, product, repeat
from operator import contains
from string import ascii_lowercase

from grader_service.classic.reasoning import roles as r
from grader_service.classic.reasoning.vocabulary import PUNCTUATION, TABLES


class _Node:
    """A node in the trie of the vocabulary's phrases."""

    __slots__ = ("branches", "roles")

    def __init__(self) -> None:
        self.roles: str | None = None  # It is None if the words so far only begin a phrase.
        self.branches: _Branches = {}


_Branches = dict[int, _Node]
_UNKNOWN = 0
_TYPOGRAPHY = (("’", "'"), ("ʼ", "'"), ("—", " - "), ("→", ":"), ("⇒", ":"), ("…", "."), ("≈", ":"), ("≠", " not "))
_SYMBOL = re.compile(r"[^\w\x00-\x7f]+")


def _byte_table() -> bytes:
    kept = {mark: mark for mark in ascii_lowercase + ".?;,:()"}
    kept |= {letter.upper(): letter for letter in ascii_lowercase}
    kept |= dict.fromkeys("0123456789", "0")
    kept |= {"\n": "/", "!": ".", "=": ":", "|": ",", "[": "(", "]": ")"}
    # Bytes past ASCII are letters by now, so that "réal" stays one unknown word.
    return "".join(kept.get(chr(byte), " ") for byte in range(128)).encode() + b"x" * 128


def phrases() -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield every entry of the vocabulary, spelled out, with its roles."""
    for table in TABLES:
        for roles, entries in table.items():
            for entry in entries.split(","):
                for phrase in product(*[word.split("|") for word in entry.split()]):
                    yield phrase, roles
    for mark, role in PUNCTUATION.items():
        yield (mark,), role


def _index() -> tuple[dict[bytes, int], list[str], list[_Branches]]:
    """Return each word's code, and two lists indexed by code: a word's own roles, and the phrases that it begins."""
    codes: dict[str, int] = defaultdict(count(_UNKNOWN + 1).__next__)
    root: _Branches = {}
    for words, roles in phrases():
        branches = root
        for word in words:
            node = branches.get(codes[word])
            if node is None:
                node = branches[codes[word]] = _Node()
            branches = node.branches
        if node:
            node.roles = roles
    nodes = [root.get(code) or _Node() for code in range(len(codes) + 1)]
    # All numbers share one code, so that texts that differ only in their figures share a cache entry.
    numbers = {b"0" * digits: codes["0"] for digits in range(1, 25)}
    return (
        {word.encode(): code for word, code in codes.items()} | numbers,
        [r.WORD if node.roles is None else node.roles for node in nodes],
        [node.branches for node in nodes],
    )


_BYTES = _byte_table()
_CODES, _ROLES, _BRANCHES = _index()
_ALL_UNKNOWN = repeat(_UNKNOWN)


def encode(text: str) -> tuple[int, ...]:
    """Return a code for each word, number and punctuation mark, and for a final stop. Unknown words share one code."""
    if not text.isascii():
        for fancy, plain in _TYPOGRAPHY:
            text = text.replace(fancy, plain)
        text = _SYMBOL.sub(" ", text)
    if "-" in text:
        text = text.replace(" - ", ";").replace("->", ":")
    if "\\" in text:
        text = text.replace("\\n", "\n")  # The text may be a JSON string that was never decoded.
    words = (
        f" {text} .".replace(" 0 ", " zero ")
        .encode()
        .translate(_BYTES, b"'")
        .replace(b".0", b"00")
        .replace(b".", b" . ")
        .replace(b",", b" , ")
        .replace(b":", b" : ")
        .replace(b";", b" ; ")
        .replace(b"?", b" ? ")
        .replace(b"/", b" / ")
        .replace(b"(", b" ( ")
        .replace(b")", b" ) ")
        .split()
    )
    return tuple(map(_CODES.get, words, _ALL_UNKNOWN))


def roles_of(codes: tuple[int, ...]) -> str:
    """Return the roles of an encoded text, taking the longest phrase at each place."""
    roles = [_ROLES[code] for code in codes]
    may_begin_phrase = map(contains, map(_BRANCHES.__getitem__, codes), codes[1:])
    codes += (_UNKNOWN,)  # This sentinel ends any phrase.
    end = 0
    for start in compress(count(), may_begin_phrase):
        if start < end:
            continue
        branches, place = _BRANCHES[codes[start]], start + 1
        while node := branches.get(codes[place]):
            branches = node.branches
            place += 1
            if node.roles is not None:
                roles[start], end = node.roles, place
        for inside in range(start + 1, end):
            roles[inside] = ""
    return "".join(roles)
