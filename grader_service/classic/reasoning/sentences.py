"""Splits a string of roles into clauses."""

import re

from grader_service.classic.reasoning import roles as r

# A text with more clauses or words than these is read at its two ends, which bounds the work.
FIRST_CLAUSES, LAST_CLAUSES = 96, 224
FIRST_WORDS, LAST_WORDS = 800, 1700


def _any(roles: str) -> str:
    return f"[{re.escape(roles)}]"


def _none(roles: str) -> str:
    return f"[^{re.escape(roles)}]"


_UNFINISHED = r.NEGATORS + r.IS + r.LOOKS + r.THE + r.TO + r.FOR + r.THAN + r.TYPICAL
_INFORMATIVE = r.CLASSES + r.EVIDENCE + r.VERDICT + r.CLOSER
_DENIAL = r.NOT + r.NOTHING + r.LOSES
# Each rewrite has a role that must be present, a pattern that starts with that role, and a replacement.
_REWRITES = [
    (role, re.compile(re.escape(role) + rest), replacement)
    for role, rest, replacement in (
        # A line that ends on a small word was only wrapped.
        (r.LINE, f"(?<={_any(_UNFINISHED)}.)(?!{r.LINE})", ""),
        # "Fake? No."
        (r.QUESTION, f"(?<={_any(r.CLASSES + r.CLIP)}.){_any(_DENIAL)}(?={_any(r.CONNECTIVES)})", r.LOSES),
        # "is_fake: false"
        (r.COLON, f"(?<!{r.VERDICT}.){_any(_DENIAL)}(?={_any(r.CONNECTIVES)})", r.LOSES),
        # "real: 0.02" is a figure for the class.
        (r.COLON, f"(?<={_any(r.CLASSES)}.)(?={r.NUMBER})", ""),
        # Between two class words, "and" does not end the clause.
        (r.AND, f"(?<={_any(r.CLASSES + r.COMPARISON + r.PLURAL)}.)(?={r.TO}?{r.THE}?{_any(r.CLASSES)})", r.OR),
        # "the MFCCs, which are reliable, suggest ..." is one clause.
        (r.COMMA, f"{r.WHICH}{_none(r.CONNECTIVES + _INFORMATIVE)}*{r.COMMA}(?={_any(r.VERBS)})", ""),
        # ", which suggests ..." carries on the clause before it.
        (r.COMMA, f"(?={_any(r.WHICH + r.POINTS + r.TYPICAL)})", r.BECAUSE),
        # "natural, human speech" is one mention.
        *(
            (r.COMMA, f"(?<={_any(side)}.)(?={_any(side)}{_any(r.CLIP + r.PLURAL + r.OR)})", "")
            for side in (r.REALS, r.FAKES)
        ),
        # "aligns closely with"
        (r.WITH, f"(?<={_any(r.POINTS + r.TYPICAL)}.)", ""),
        # "In real speech, ..." holds only of real speech.
        *((role, f"(?<!{_none(r.ENDS)}.)(?={_any(r.CLASSES)}.?{r.COMMA})", r.IF) for role in (r.IN, r.FOR)),
        # A missing comma is put back in "although it sounds human it is generated".
        (r.PRONOUN, f"(?<={_any(r.CLASSES)}.)(?={_any(r.VERBS)})", r.COMMA + r.PRONOUN),
    )
]
_PARENTHESIS = re.compile(rf"\(({_none(r.OPEN + r.CLOSE + r.CLASSES + r.NEGATORS + r.SKIPPED)}*)\)")
_ONLY_EVIDENCE = {code: None for code in range(128) if chr(code) not in r.EVIDENCE}
# "And" ends a clause only once that has a verb.
_CLAUSE = re.compile(
    f"({_none(r.CONNECTIVES + r.VERBS)}*{_none(r.CONNECTIVES + r.AND)}*)({_any(r.CONNECTIVES + r.AND)}+)"
)

_BREAKS = r.CONNECTIVES + r.AND + r.CLOSE
_AT_BREAKS = str.maketrans(_BREAKS, " " * len(_BREAKS))


def split_clauses(roles: str) -> list[tuple[str, str]]:
    """Return each clause with the connectives that follow it."""
    if len(roles) > FIRST_CLAUSES + LAST_CLAUSES:
        roles = _abridged(roles)
    if r.OPEN in roles:
        # A plain parenthesis, as in "jitter (0.02) is low", must not cut its clause in two.
        parts = _PARENTHESIS.split(roles)
        parts[1::2] = [inside.translate(_ONLY_EVIDENCE) for inside in parts[1::2]]
        roles = "".join(parts)
    roles = roles.replace(r.CLOSE, r.COMMA)
    for role, pattern, replacement in _REWRITES:
        if role in roles:
            roles = pattern.sub(replacement, roles)
    return _CLAUSE.findall(roles + r.STOP)


def _is_short(roles: str) -> bool:
    return len(roles) <= FIRST_WORDS + LAST_WORDS and (
        roles.translate(_AT_BREAKS).count(" ") <= FIRST_CLAUSES + LAST_CLAUSES
    )


def _abridged(roles: str) -> str:
    """Shorten a long text until it fits: drop rows of figures, then uninformative sentences, then the middle."""
    if not _is_short(roles):
        roles = roles.replace(r.COMMA + r.NUMBER + r.COMMA + r.NUMBER, "")
    if not _is_short(roles):
        # This pattern is compiled on first use, because few processes ever need it.
        sentence = f"(?<!{_none(r.ENDS)}){_none(r.ENDS + _INFORMATIVE)}*{_any(_INFORMATIVE)}{_none(r.ENDS)}*.?"
        roles = "".join(re.findall(sentence, roles))
    if _is_short(roles):
        return roles
    spaced = roles.translate(_AT_BREAKS)
    head = roles[: len(" ".join(spaced[:FIRST_WORDS].split(" ")[:FIRST_CLAUSES]))]
    tail = roles[-len(" ".join(spaced[-LAST_WORDS:].split(" ")[-LAST_CLAUSES:])) :]
    # Evidence named in the middle still counts, unless the text there may be saying that it was not seen.
    middle = roles[len(head) : -len(tail)]
    named = "" if r.SKIPPED in middle or r.FETCH in middle else "".join(role for role in r.EVIDENCE if role in middle)
    # The two sentences that were cut through are marked as a question and a condition, so that they assert nothing.
    return head + r.QUESTION + named + r.STOP + r.IF + tail
