"""Parses one clause without its context, to find its claims, its stance and the evidence that it names."""

import re

from grader_service.classic.reasoning import roles as r
from grader_service.classic.reasoning.claims import SUMMARY, VERDICT, Claim, read_claims

TEMPORAL, SPECTRAL, COMPARISON = 1, 2, 4  # These are the bits of `Clause.cites`.

_KINDS = {r.TEMPORAL: TEMPORAL, r.SPECTRAL: SPECTRAL, r.COMPARISON: COMPARISON, r.METRIC: COMPARISON}
_CLASSES = frozenset(r.CLASSES)
_EVIDENCE = frozenset(r.EVIDENCE)
_ABOUT_EVIDENCE = frozenset(r.EVIDENCE + r.FETCH + r.SKIPPED)
_VERBS = frozenset(r.VERBS)
_NEGATORS = frozenset(r.NEGATORS + r.LOSES)
_BARE = r.CLASSES + r.CLIP + r.LIKELY + r.STRONGLY + r.NOT + r.THE + r.SPOKE + r.REVISE + r.OVERALL + r.AND + r.NUMBER
_DENIAL = r.PRONOUN + r.IS + r.NOT  # "it is not"
_OWN_SUBJECT = re.compile(f"[{r.THE}{r.EVIDENCE}{r.PRONOUN}{r.CLIP}]|{r.WHICH}?{r.POINTS}.?[{r.PRONOUN}{r.CLIP}]")


class Clause:
    """The properties of one clause that depend on its own roles alone, so that the result can be cached."""

    __slots__ = (
        *("bare", "cites", "claims", "closer", "generic", "has_verb"),
        *("marker", "negated", "retracts", "revises", "roles", "unsure", "withheld"),
    )

    def __init__(self, roles: str) -> None:
        present = set(roles)
        self.roles = roles
        self.has_verb = not _VERBS.isdisjoint(present)
        self.bare = not roles.strip(_BARE)  # It is little more than a class's name: "probably a human".
        self.negated = not _NEGATORS.isdisjoint(present)
        self.unsure = r.UNSURE in present
        self.revises = r.REVISE in present
        self.retracts = r.RETRACT in present or roles == _DENIAL
        self.marker = VERDICT if r.VERDICT in present else SUMMARY if r.OVERALL in present else 0

        self.claims: tuple[Claim, ...] = ()
        # A generic clause is about a class in general, or is hypothetical.
        self.generic = r.WOULD in present and r.THAN not in present
        if not _CLASSES.isdisjoint(present):
            self.claims, class_is_subject = read_claims(roles, self.bare)
            self.generic = (self.generic or class_is_subject) and not self.claims
        elif self.negated:
            self.marker = 0  # "no verdict"

        self.cites, self.withheld = (0, False) if _ABOUT_EVIDENCE.isdisjoint(present) else _citations(roles, present)
        # "Closer to fake" is the comparison's wording, if no feature is its subject.
        self.closer = r.CLOSER in present and not self.cites and r.LOOKS not in present and _names_a_centroid(roles)

    def has_own_subject(self) -> bool:
        return _OWN_SUBJECT.match(self.roles) is not None


def _names_a_centroid(clause: str) -> bool:
    """Return True for "closer to fake" and "closer to:", but not for "closer to the fake range"."""
    target = clause.partition(r.CLOSER)[2].lstrip(r.THE)
    return target[:1] in r.REAL + r.FAKE and target[1:2] not in (r.WORD, r.NORM)


def _citations(clause: str, present: set[str]) -> tuple[int, bool]:
    """Return the kinds of evidence that a clause cites, and whether it says that some evidence was not seen."""
    gap = clause.find(r.SKIPPED)
    if gap < 0 and r.FETCH in present:
        gap = clause.rfind(r.FETCH)
        if _NEGATORS.isdisjoint(clause[:gap]):
            gap = -1
    if clause == r.NOT + r.SPECTRAL:
        gap = 0  # "No MFCCs" means that they were not seen, whereas "no jitter" is a finding.
    if gap >= 0:
        # "Judged on jitter without requesting MFCCs" cites jitter, and "MFCCs were not requested" cites nothing.
        unseen, _, rest = clause[gap:].partition(r.PRONOUN)
        clause = ("" if _EVIDENCE.isdisjoint(unseen) else clause[:gap]) + rest
        present = set(clause)
    cites = 0
    for role in present & _EVIDENCE:
        if role != r.METRIC or not _is_said_of_a_feature(clause[: clause.find(role)]):
            cites |= _KINDS[role]
    return cites, gap >= 0


def _is_said_of_a_feature(before: str) -> bool:
    return (r.TEMPORAL in before or r.SPECTRAL in before) and not _VERBS.isdisjoint(before)
