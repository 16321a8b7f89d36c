"""Combines the claims of clauses into a conclusion, allowing for contrast, concessions, conditions and questions."""

from functools import lru_cache

from grader_service.classic.reasoning import roles as r
from grader_service.classic.reasoning.citations import Citations
from grader_service.classic.reasoning.claims import (
    BOTH_SIDES,
    EVIDENCE,
    HINT,
    IMPRESSION,
    STATEMENT,
    STRENGTH,
    STRONG_EVIDENCE,
    SUMMARY,
)
from grader_service.classic.reasoning.clauses import Clause
from grader_service.classic.reasoning.sentences import split_clauses

MARGIN = 2  # A conclusion needs this lead in strength over the other side.
CACHED_CLAUSES = 8192
LONGEST_CACHED_CLAUSE = 32  # roles

_cached_clause = lru_cache(CACHED_CLAUSES)(Clause)

# A negation, or a generic statement about a class, continues into the next clause across these connectives.
_KEEP_NEGATION = frozenset((r.COMMA, r.AND, r.WITH, r.LINE, r.OPEN, r.COMMA + r.AND))
_KEEP_GENERIC = frozenset((r.COMMA, r.AND, r.WITH, r.BECAUSE, r.OPEN, r.COMMA + r.AND, r.COMMA + r.COMMA + r.AND))
_SUBORDINATORS = r.ALTHOUGH + r.DESPITE + r.IF
_LIST_ROLES = frozenset(r.CLASSES + r.EVIDENCE + r.WORD + r.PLURAL + r.ENDS + r.COMMA + r.SEMICOLON + r.AND + r.OR)
_POINT_AHEAD = (r.CLOSER, r.TYPICAL, r.POINTS, r.POINTS + r.TO)


class _Argument:
    """The strongest claim for each side so far, and the context that one clause hands to the next."""

    def __init__(self) -> None:
        # Each list holds the greatest strength for real and for fake.
        self.best = [0, 0]  # These claims can carry a conclusion.
        self.doubts = [0, 0]  # These claims can only block the opposite conclusion.
        self.recent = [0, 0]  # These claims are from the latest sentence with any, and a "but" may still weaken them.
        # These are the sides of the last claim, of the last strong claim and of the last statement.
        self.last: int | None = None
        self.last_strong: int | None = None
        self.last_statement: int | None = None
        self.before_claims: list[int] | None = None  # A retraction restores `best` to this earlier value.
        self.citations = Citations()
        self.connectives = ""  # These connectives came before the current clause.
        self.marker = 0  # "Overall" or "verdict" gives this strength to what follows.
        self.revising = False
        self.negated = False
        self.negated_subject = False  # The negation in force has not reached a verb yet.
        self.generic = False
        self.pointing = False  # After "closer to:" or inside brackets, a bare class word is only evidence.
        self.start_sentence()

    def start_sentence(self) -> None:
        self.begun = False
        self.claimed = False
        self.subordinate_clause = ""  # This connective opened the concession or condition that is in force.
        self.subordinate_has_verb = False
        self.trailing = False  # The concession follows its main clause.
        self.inferring = False  # The clause follows a "so".
        self.marker_used = False
        self.listing = False  # Both classes were named in a fragment with no verb.

    def read(self, roles: str, connectives: str) -> None:
        """Take in one clause and the connectives that follow it."""
        clause = _cached_clause(roles) if len(roles) <= LONGEST_CACHED_CLAUSE else Clause(roles)
        self.citations.read(clause, connectives)
        if (clause.marker or clause.revises or clause.unsure) and not self.subordinate_clause:
            self.note_stance(clause)
        # "Fakes are steady and sound robotic" is still about fakes.
        generic = self.generic and not (clause.has_verb and (self.connectives == r.COMMA or clause.has_own_subject()))
        self.generic = (generic or clause.generic) and connectives in _KEEP_GENERIC
        if clause.retracts and self.before_claims:
            self.best, self.recent = self.before_claims, [0, 0]
        self.before_claims = None
        if clause.claims and not generic and r.QUESTION not in connectives:
            self.note_claims(clause, connectives)
        if roles:
            self.begun = True
        self.negated = (clause.negated or (self.negated and not clause.has_verb)) and connectives in _KEEP_NEGATION
        self.negated_subject = self.negated and not clause.has_verb and not clause.claims
        self.pointing = connectives == r.OPEN or (connectives == r.COLON and roles.endswith(_POINT_AHEAD))
        self.connectives = connectives
        for connective in connectives:
            self.join(clause, connective, connectives)

    def note_stance(self, clause: Clause) -> None:
        if clause.marker > self.marker or (clause.marker and self.marker_used):
            self.marker, self.marker_used = clause.marker, False
        self.revising |= clause.revises
        if clause.unsure:  # Weak claims do not survive a later "I cannot tell".
            self.commit_recent()
            for side, strength in enumerate(self.best):
                if strength < STRONG_EVIDENCE:
                    self.best[side], self.doubts[side] = 0, max(self.doubts[side], strength)

    def note_claims(self, clause: Clause, connectives: str) -> None:
        if self.subordinate_clause:
            # "It sounds human, though it is generated" must not come out as real.
            if self.trailing and self.subordinate_clause == r.ALTHOUGH:
                for side, strength, _ in clause.claims:
                    if strength >= STATEMENT and clause.has_verb:
                        self.add(side, STRONG_EVIDENCE)
                    elif strength >= STRONG_EVIDENCE:
                        self.doubts[side] = max(self.doubts[side], EVIDENCE)
            return
        if self.negated_subject and (r.OR in clause.roles or r.AND in clause.roles or r.AND in self.connectives):
            return  # The negation covers the whole list in "none of jitter, shimmer or HNR suggests a fake".
        if not clause.has_verb and not clause.marker:
            closes_sentence = clause.bare and self.connectives == r.COMMA and connectives[0] in r.ENDS
            if self.listing or (self.negated and not closes_sentence):
                return  # This skips "no sign of cloning, vocoding or synthesis", but not "no breaths, clearly fake".
            if (
                connectives[0] == r.COLON
                and not clause.bare
                and not clause.negated
                and clause.claims[0][STRENGTH] < EVIDENCE
            ):
                return  # The clause is a heading, as in "synthetic artifacts: few".
            self.listing = clause.claims is BOTH_SIDES
        if not self.claimed:
            self.commit_recent()
            self.claimed = True
        self.before_claims = self.best.copy()
        for side, strength, of_clip in clause.claims:
            self.add(side, self.in_context(clause, strength, of_clip, connectives))
        if clause.claims is BOTH_SIDES:
            self.last = self.last_strong = None

    def in_context(self, clause: Clause, strength: int, of_clip: bool, connectives: str) -> int:
        """Return the strength of a claim, adjusted for what came before its clause."""
        if (
            self.connectives == r.WITH
            and not clause.has_verb
            and not clause.negated
            and (clause.bare or strength < EVIDENCE)
        ):
            return HINT  # "it clashes with a human origin"
        if clause.bare and self.pointing:
            strength = EVIDENCE
        elif clause.bare and self.citations.feature_named and not self.inferring:
            strength = EVIDENCE + 1  # "jitter: human"
        elif clause.bare and self.connectives == r.COLON:
            strength = STRONG_EVIDENCE  # "option A: human"
        if self.marker and (clause.bare or not self.marker_used):
            if not of_clip:
                return strength if strength < EVIDENCE else max(strength, STRONG_EVIDENCE)
            if strength > IMPRESSION or r.BUT not in connectives:
                self.marker_used = True
                return self.marker
        elif self.inferring and of_clip:
            return max(strength + 1, STRONG_EVIDENCE)
        return strength

    def add(self, side: int, strength: int) -> None:
        if strength > HINT:
            self.last = side
        if strength >= STRONG_EVIDENCE:
            self.last_strong = side
            if strength >= STATEMENT:
                self.last_statement = side
                if self.revising:
                    self.best[1 - side] = self.recent[1 - side] = self.doubts[1 - side] = 0
                    self.revising = False
        if strength > self.recent[side]:
            self.recent[side] = strength

    def join(self, clause: Clause, connective: str, connectives: str) -> None:
        """Update the context for one of the connectives after a clause."""
        if connective in r.ENDS:
            is_heading = clause.marker and r.LINE in connectives and (not clause.has_verb or connectives[0] == r.COLON)
            if self.marker_used or not is_heading:
                self.marker = 0
            self.start_sentence()
        elif connective == r.COMMA:
            # Commas inside the subject do not end it: "although jitter, shimmer and HNR look natural, ...".
            finished = (
                self.subordinate_clause == r.DESPITE or clause.has_verb or clause.claims or self.subordinate_has_verb
            )
            if finished and self.subordinate_clause != r.IF and connectives[0] == r.COMMA:
                self.subordinate_clause = ""
        elif connective == r.AND or connective == r.WITH:
            self.subordinate_has_verb |= clause.has_verb
        elif connective == r.BUT:
            self.weaken()
            self.subordinate_clause, self.inferring = "", False
        elif connective == r.SO:
            self.subordinate_clause, self.inferring = "", True
        elif connective == r.SEMICOLON:
            self.subordinate_clause = ""
        elif connective == r.BECAUSE:
            self.inferring = False
        elif connective in _SUBORDINATORS or (connective == r.WHILE and not (self.begun and clause.has_verb)):
            self.subordinate_clause, self.trailing, self.subordinate_has_verb = connective, self.begun, False

    def commit_recent(self) -> None:
        """Move the recent claims into `best`, where a later "but" cannot weaken them."""
        best, (real, fake) = self.best, self.recent
        if real > best[0]:
            best[0] = real
        if fake > best[1]:
            best[1] = fake
        self.recent = [0, 0]

    def weaken(self) -> None:
        """Lower the claims before a "but" by one point. A weak claim among them can no longer carry a conclusion."""
        for side, strength in enumerate(self.recent):
            if strength > IMPRESSION:
                kept = self.best if strength >= STRONG_EVIDENCE else self.doubts
                kept[side] = max(kept[side], strength - 1)
        self.recent = [0, 0]

    def conclusion(self) -> int | None:
        self.commit_recent()
        side = int(self.best[1] > self.best[0])
        strength, opposed = self.best[side], max(self.best[1 - side], self.doubts[1 - side])
        # There is no conclusion if the last claim is for the other side, unless that claim is much weaker.
        last = (
            self.last_statement if strength > SUMMARY else self.last_strong if strength > STRONG_EVIDENCE else self.last
        )
        return None if strength - opposed < MARGIN or (opposed and last != side) else side


def read_argument(roles: str) -> tuple[int | None, frozenset[str]]:
    """Return the conclusion of a text's roles, and the kinds of evidence that it cites."""
    argument = _Argument()
    for clause, connectives in split_clauses(roles):
        argument.read(clause, connectives)
    present = set(roles)
    is_keyword_list = present <= _LIST_ROLES and not present.isdisjoint(r.REALS) and not present.isdisjoint(r.FAKES)
    return None if is_keyword_list else argument.conclusion(), argument.citations.kinds()
