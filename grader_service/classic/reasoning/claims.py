"""Parses one clause to find which class it asserts, and how strongly. `_RULES` has a rule for each role.

A quoted comment gives an example of the wording that its line handles.
"""

import re
from collections.abc import Callable
from typing import Final

from grader_service.classic.reasoning import roles as r

# These are the strengths of claims, from the weakest to the strongest.
HINT = 1  # A class word in no known construction cannot carry a conclusion: "I dismiss the idea of a fake".
IMPRESSION = 2  # "it sounds human"
EVIDENCE = 3  # "the jitter suggests a human"
STRONG_EVIDENCE = 5  # "the evidence suggests a human"
STATEMENT = 7  # "this is a human"
SUMMARY = 10  # "overall, it sounds human"
VERDICT = 13  # "verdict: human"

NEGATION_REACH = 7  # words

# A claim has a side (0 real, 1 fake), a strength, and a flag that says whether it is about the clip as a whole.
# The word "verdict" can raise only a claim about the whole clip.
Claim = tuple[int, int, bool]
SIDE: Final = 0
STRENGTH: Final = 1
BOTH_SIDES = ((0, EVIDENCE, False), (1, EVIDENCE, False))

_NAMES = r.REAL + r.FAKE
_RESEMBLANCES = r.REAL_LIKE + r.FAKE_LIKE
_CLASSES = frozenset(r.CLASSES)
_CLASS_PHRASE = frozenset(r.CLASSES + r.CLIP + r.PLURAL + r.USUALLY)
_EVIDENCE = frozenset(r.EVIDENCE)
_VERBS = frozenset(r.VERBS)
_POINTERS = frozenset(r.POINTS + r.TYPICAL + r.CLOSER)
_ASSERTING = _POINTERS | {r.VERDICT, r.IS}
_PREPOSITIONS = frozenset(r.IN + r.FOR)
_SUBJECTS = frozenset(r.PRONOUN + r.THE + r.CLIP)
# A class word is close to its verb, or to the start of a fragment: "has natural pauses", "an ordinary human voice".
_PLAIN_LEAD_IN = re.compile(
    f"(?:^|[{r.VERBS}{r.AND}{r.LIKELY}{r.CLASSES}]{r.THE}?|{r.TO}{r.IS})[{r.WORD}{r.CLIP}{r.EVIDENCE}]?$"
)
# The reference point is part of the subject: "an HNR below the threshold suggests a human".
_MEASURED_SUBJECT = re.compile(
    f"[^{r.VERBS}{r.UNSURE}{r.RETRACT}{r.THAN}{r.EVIDENCE}]*[{r.EVIDENCE}][^{r.VERBS}{r.UNSURE}{r.RETRACT}]*"
    f"[{r.NORMS}{r.COMPARISON}{r.NUMBER}]{r.WORD}?"
)
_MEASURE = re.compile(
    f"([{r.AFFINITY}{r.DISTANCE}])[^{r.CLASSES}]{{0,5}}([{_NAMES}])[^{r.IS}{r.OR}]{{0,3}}{r.IS}([{r.LESS}{r.MORE}])"
)


class _ClauseParser:
    """The state of a left-to-right pass over one clause. `_RULES` names the method that handles each role."""

    def __init__(self, roles: str, bare: bool) -> None:
        self.roles = roles
        self.bare = bare
        self.place = 0
        self.previous = ""
        self.seen: set[str] = set()
        self.claims: set[Claim] = set()
        self.latest: Claim | None = None  # It is pending, since it may turn out to be a subject or a reference point.
        self.settled = False  # `latest` stands even if a verb follows.
        self.subject: Claim | None = None  # This is "real voices" in "real voices vary".
        self.subject_gap = 0  # This many words lie between the subject and its verb.
        self.negations = 0  # This many negations are in force.
        self.negator = ""
        self.gap = 0  # This many words have passed since the last negator or class word.
        self.blocked = False  # No further class word of this clause is asserted.

    def following(self) -> str:
        return self.roles[self.place + 1 : self.place + 2]

    def word(self, role: str) -> None:
        self.gap += 1

    def class_word(self, role: str) -> None:
        if self.latest:
            if self.previous in _CLASSES and (self.previous in r.REALS) == (role in r.REALS):
                return  # "genuine human" is one mention
            if self.previous == r.OR and not self.negations and self.latest[SIDE] == (role in r.REALS):
                self.blocked = True  # "real or fake"
            else:
                self.claims.add(self.latest)
        self.latest = None
        out_of_reach = self.negations and self.gap > NEGATION_REACH
        about_subject = self.subject and _POINTERS.isdisjoint(self.seen)  # "fakes do sound natural"
        if not (self.blocked or out_of_reach or about_subject or self.only_mentions(role)):
            strength, of_clip = self.claim_strength(role)
            self.latest = ((role not in r.REALS) ^ self.negations % 2, strength, of_clip)
            self.settled = self.negations > 0 or (r.IS in self.seen and strength >= STRONG_EVIDENCE)
        self.gap = 0

    def only_mentions(self, role: str) -> bool:
        """Return whether a class word is mentioned here without being asserted."""
        seen, previous = self.seen, self.previous
        if r.TOO in seen and role in r.REALS:
            return True  # "too natural" does not claim that the voice is real.
        if previous == r.LESS:
            return True  # "little natural variation"
        if r.USUALLY in seen and self.roles[0] != r.THE and r.PRONOUN not in seen and not _VERBS.isdisjoint(seen):
            return True  # "low jitter usually means a fake"
        if self.negations or previous == r.IS or r.VERDICT in seen or not _POINTERS.isdisjoint(seen):
            return False
        # "2 fake signals", "in real speech", "low for a human", "to detect fakes"
        return previous == r.NUMBER or not _PREPOSITIONS.isdisjoint(seen) or (previous != r.TO and r.TO in seen)

    def claim_strength(self, role: str) -> tuple[int, bool]:
        """Return the strength of a class word, given the roles before it, and whether it is said of the clip."""
        seen, first = self.seen, self.roles[0]
        of_clip = _EVIDENCE.isdisjoint(seen)
        if role in _RESEMBLANCES:
            return IMPRESSION, False
        if r.VERDICT in seen:
            return STATEMENT, True
        if r.MAYBE in seen:
            return IMPRESSION, of_clip
        if r.THINK in seen and of_clip:
            return STATEMENT, True
        named = r.CLIP in seen or r.PRONOUN in seen
        is_said = r.IS in seen and self.previous != r.WORD
        if not _POINTERS.isdisjoint(seen):
            grounds = (
                (r.STRONGLY in seen)
                + (r.FINDINGS in seen and (of_clip or first == r.STRONGLY or r.AND in seen))
                + (named and is_said and r.POINTS in seen)  # "suggests that the clip is fake"
            )
            if grounds:
                return STRONG_EVIDENCE + (grounds > 1), of_clip
            return EVIDENCE + (r.AND in seen and len(seen & _EVIDENCE) > 1), of_clip
        if self.bare or (is_said and of_clip and (named or first == r.IS or first == r.THAT)):
            return STATEMENT if role in _NAMES else STRONG_EVIDENCE, True
        if r.STRONGLY in seen:
            return STRONG_EVIDENCE, of_clip
        if r.LOOKS in seen:
            return EVIDENCE if of_clip and r.FINDINGS in seen else IMPRESSION, of_clip
        if (
            not self.negations
            and r.SPOKE not in seen
            and not _PLAIN_LEAD_IN.search(self.roles, max(0, self.place - 4), self.place)
        ):
            return HINT, r.PRONOUN not in seen and of_clip and _VERBS.isdisjoint(seen)
        return EVIDENCE if is_said and role in _NAMES else IMPRESSION, of_clip and role in _NAMES

    def verb(self, role: str) -> None:
        if (
            role == r.POINTS
            and self.blocked
            and not self.negations
            and _MEASURED_SUBJECT.fullmatch(self.roles, 0, self.place)
        ):
            self.blocked = False
        if self.latest:
            if self.settled and (self.negations or role != r.IS or self.previous not in _CLASS_PHRASE):
                self.claims.add(self.latest)
            else:
                self.subject, self.subject_gap = self.latest, self.gap
            self.latest = None
            self.seen.clear()
        if self.negations and (role == r.FETCH or (role == r.THINK and self.previous == r.PRONOUN)):
            self.blocked = True  # In "with nothing gathered I guess real", the negation ends at the verb.
        elif self.negations and role == r.THINK:
            self.negator = r.NOTHING  # "I do not think that it is fake"
        elif self.negator == r.LACK:
            self.negations, self.negator = 0, ""
        elif self.negator == r.NOT and self.gap:
            self.blocked = True  # "no breaths suggest a fake" can be read both ways
        if role == r.WOULD or (role == r.POINTS and self.previous == r.LESS):  # "a poor match"
            self.blocked = True

    def negation(self, role: str) -> None:
        latest = self.latest
        undecided = (
            latest and not self.settled and latest[STRENGTH] < STRONG_EVIDENCE and self.previous in _CLASS_PHRASE
        )
        if undecided and role == r.NOT and self.roles[-1] not in _CLASSES:
            self.latest = None  # "a wobble that machines rarely have", but not "sounds real not fake"
        if role == r.NOR:
            self.negations, role = 0, r.NOTHING
        elif self.negations and self.gap and self.negator != r.NOTHING and not (self.claims or self.latest):
            self.blocked = True  # "no clicks no hiss" is a list, not a double negation
        self.negate(r.NOTHING if self.negator == r.NOTHING else role)

    def negate(self, negator: str) -> None:
        # In "neither real nor fake", each negator has a class word of its own.
        self.negations = 1 if self.claims or self.latest else self.negations + 1
        self.negator, self.gap = negator, 0

    def loses(self, role: str) -> None:
        loser = self.latest or self.subject
        if not loser or (self.latest and self.settled and self.previous not in _CLASSES):
            self.negate(r.NOTHING)  # "it is unlikely to be fake"
            return
        # In "synthetic, where the small breaths are missing", "missing" describes the breaths and not the class.
        too_far = (self.gap if self.latest else self.subject_gap) > 2 or r.WHICH in self.seen
        self.latest = None if too_far else (loser[SIDE] ^ 1 ^ self.negations % 2, EVIDENCE, False)
        self.subject, self.settled, self.blocked = None, True, True

    def wins(self, role: str) -> None:
        winner = self.subject or (self.latest if role == r.WINS else None)
        if self.negations:
            self.blocked = True  # "I cannot conclude that it is fake"
        elif winner and not self.blocked:
            self.latest, self.subject, self.settled = (winner[SIDE], STRONG_EVIDENCE, True), None, True

    def spoke(self, role: str) -> None:
        if self.latest:
            self.latest, self.settled = (self.latest[SIDE], max(self.latest[STRENGTH], STRONG_EVIDENCE), True), True

    def block(self, role: str) -> None:
        self.blocked = True

    def unlike(self, role: str) -> None:
        if _VERBS.isdisjoint(self.seen):
            self.blocked = True  # "unlike a fake, ..."
        else:
            self.negation(r.NOT)  # "it is unlike a fake"

    def norm(self, role: str) -> None:
        self.blocked, self.subject = True, None
        if self.previous in _CLASSES and _POINTERS.isdisjoint(self.seen):
            self.latest = None  # "the human average"

    def figure_or_plural(self, role: str) -> None:
        if self.latest and not self.negations and _ASSERTING.isdisjoint(self.seen):  # "real 0.02", "real voices"
            self.latest, self.subject = None, self.latest if role == r.PLURAL else None

    def to_or_for(self, role: str) -> None:
        if r.TOO in self.seen:  # "too steady for a human", but not "too early to call it fake"
            self.blocked |= role == r.TO and self.following() not in _VERBS
            self.seen.discard(r.TOO)
            self.seen.add(r.STRONGLY)
            self.negate(r.NOTHING)
        elif role == r.TO:
            if (
                self.previous == r.WORD
                and not self.negations
                and r.POINTS not in self.seen
                and self.following() != r.WORD
            ):
                self.blocked = True  # "wrong to say real", "pretends to be real"
        elif self.negator == r.NOT and self.gap:
            self.blocked = True  # "not bad for a fake"

    def unclear_scope(self, role: str) -> None:
        if self.negations and (self.negator == r.LACK or (role == r.AND and self.negator != r.NOTHING)):
            self.blocked = True  # "no breaths and robotic timbre", "a lack of variation typical of fakes"

    def that(self, role: str) -> None:
        self.gap += 1
        if self.previous == r.WORD and not self.negations and self.following() in _SUBJECTS:
            self.blocked = True  # In "the rumour that it is fake", the unknown noun may deny the claim.


_RULES: dict[str, Callable[[_ClauseParser, str], None]] = {
    role: rule
    for roles, rule in (
        (r.WORD + r.EVIDENCE + r.FINDINGS + r.WHICH + r.MORE + r.LESS, _ClauseParser.word),
        (r.CLASSES, _ClauseParser.class_word),
        (r.VERBS, _ClauseParser.verb),
        (r.NEGATORS, _ClauseParser.negation),
        (r.LOSES, _ClauseParser.loses),
        (r.WINS + r.VERDICT, _ClauseParser.wins),
        (r.SPOKE, _ClauseParser.spoke),
        (r.THAN + r.UNSURE + r.RETRACT, _ClauseParser.block),
        (r.UNLIKE, _ClauseParser.unlike),
        (r.NORMS, _ClauseParser.norm),
        (r.NUMBER + r.PLURAL, _ClauseParser.figure_or_plural),
        (r.TO + r.FOR, _ClauseParser.to_or_for),
        (r.AND + r.TYPICAL, _ClauseParser.unclear_scope),
        (r.THAT, _ClauseParser.that),
    )
    for role in roles
}


def read_claims(roles: str, bare: bool) -> tuple[tuple[Claim, ...], bool]:
    """Return the claims of a clause, and whether a class is its subject."""
    parser = _ClauseParser(roles, bare)
    seen = parser.seen
    for parser.place, role in enumerate(roles):
        if role in _RULES:
            _RULES[role](parser, role)
        seen.add(role)
        parser.previous = role
    claims = parser.claims
    if parser.latest:
        claims.add(parser.latest)
    if not claims and not parser.negations and (r.MORE in seen or r.LESS in seen):
        return _measured(roles), parser.subject is not None
    return _without_lists(claims) if len(claims) > 1 else tuple(claims), parser.subject is not None


def _measured(roles: str) -> tuple[Claim, ...]:
    """Read wording such as "the distance to fake is smaller" and "the chance that it is real is low"."""
    match = _MEASURE.search(roles)
    if not match or r.NOT in roles:
        return ()
    scale, name, size = match.groups()
    return (((name not in r.REALS) ^ (scale == r.DISTANCE) ^ (size == r.LESS), EVIDENCE, True),)


def _without_lists(claims: set[Claim]) -> tuple[Claim, ...]:
    """A clause that lists both classes ("real fake human") asserts neither, but it offsets weak claims nearby."""
    best = [0, 0]
    for side, strength, _ in claims:
        best[side] = max(best[side], strength)
    if min(best) > IMPRESSION or best[0] == best[1]:
        return BOTH_SIDES
    return tuple(sorted(claims, key=lambda claim: claim[STRENGTH:]))
