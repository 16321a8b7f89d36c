"""How clauses add up: contrast, concession, conditions, questions and verdicts."""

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
    SUMMARY,
    WEIGHTY,
)
from grader_service.classic.reasoning.clauses import Clause
from grader_service.classic.reasoning.sentences import split_clauses

MARGIN = 2  # the lead in strength that a conclusion needs over the other side
CACHED_CLAUSES = 8192
LONGEST_CACHED_CLAUSE = 32  # roles

_cached_clause = lru_cache(CACHED_CLAUSES)(Clause)

# Joints across which a negation, or talk of a class at large, goes on.
_KEEP_NEGATION = frozenset((r.COMMA, r.AND, r.WITH, r.LINE, r.OPEN, r.COMMA + r.AND))
_KEEP_GENERIC = frozenset((r.COMMA, r.AND, r.WITH, r.BECAUSE, r.OPEN, r.COMMA + r.AND, r.COMMA + r.COMMA + r.AND))
_OPEN_ASIDE = r.ALTHOUGH + r.DESPITE + r.IF
_LIST_ROLES = frozenset(r.CLASSES + r.EVIDENCE + r.WORD + r.PLURAL + r.ENDS + r.COMMA + r.SEMICOLON + r.AND + r.OR)
_POINT_AHEAD = (r.CLOSER, r.TYPICAL, r.POINTS, r.POINTS + r.TO)


class _Argument:
    """The strongest claim for each side so far, and the context that one clause hands to the next."""

    def __init__(self) -> None:
        # Strengths, by side.
        self.best = [0, 0]  # of the claims that can carry a conclusion
        self.doubts = [0, 0]  # of those that can only stand in its way
        self.recent = [0, 0]  # of those in the latest sentence with any, which a "but" may still weaken
        # The side of the last claim, of the last weighty one and of the last statement.
        self.last: int | None = None
        self.last_weighty: int | None = None
        self.last_statement: int | None = None
        self.before_claims: list[int] | None = None  # `best` as it was, if the clause before this made claims
        self.citations = Citations()
        self.joints = ""  # what came before this clause
        self.marker = 0  # the strength that "overall" or "verdict" gives to what follows
        self.revising = False
        self.negated = False
        self.negated_subject = False  # that negation has yet to meet a verb
        self.generic = False
        self.pointing = False  # after "closer to:" or inside brackets, a bare class word is only evidence
        self.start_sentence()

    def start_sentence(self) -> None:
        self.begun = False
        self.claimed = False
        self.aside = ""  # the joint that opened a concession or condition still in force
        self.aside_has_verb = False
        self.trailing = False  # that concession follows its main clause
        self.inferring = False  # after "so"
        self.marker_used = False
        self.listing = False  # both classes were named in a fragment with no verb

    def read(self, roles: str, joints: str) -> None:
        clause = _cached_clause(roles) if len(roles) <= LONGEST_CACHED_CLAUSE else Clause(roles)
        self.citations.read(clause, joints)
        if (clause.marker or clause.revises or clause.unsure) and not self.aside:
            self.note_stance(clause)
        # "Fakes are steady and sound robotic" is still about fakes.
        generic = self.generic and not (clause.has_verb and (self.joints == r.COMMA or clause.has_own_subject()))
        self.generic = (generic or clause.generic) and joints in _KEEP_GENERIC
        if clause.retracts and self.before_claims:
            self.best, self.recent = self.before_claims, [0, 0]
        self.before_claims = None
        if clause.claims and not generic and r.QUESTION not in joints:
            self.note_claims(clause, joints)
        if roles:
            self.begun = True
        self.negated = (clause.negated or (self.negated and not clause.has_verb)) and joints in _KEEP_NEGATION
        self.negated_subject = self.negated and not clause.has_verb and not clause.claims
        self.pointing = joints == r.OPEN or (joints == r.COLON and roles.endswith(_POINT_AHEAD))
        self.joints = joints
        for joint in joints:
            self.join(clause, joint, joints)

    def note_stance(self, clause: Clause) -> None:
        if clause.marker > self.marker or (clause.marker and self.marker_used):
            self.marker, self.marker_used = clause.marker, False
        self.revising |= clause.revises
        if clause.unsure:  # Weak claims do not survive a later "I cannot tell".
            self.settle()
            for side, strength in enumerate(self.best):
                if strength < WEIGHTY:
                    self.best[side], self.doubts[side] = 0, max(self.doubts[side], strength)

    def note_claims(self, clause: Clause, joints: str) -> None:
        if self.aside:
            # "It sounds human, though it is generated" must not come out as real.
            if self.trailing and self.aside == r.ALTHOUGH:
                for side, strength, _ in clause.claims:
                    if strength >= STATEMENT and clause.has_verb:
                        self.add(side, WEIGHTY)
                    elif strength >= WEIGHTY:
                        self.doubts[side] = max(self.doubts[side], EVIDENCE)
            return
        if self.negated_subject and (r.OR in clause.roles or r.AND in clause.roles or r.AND in self.joints):
            return  # "none of jitter, shimmer or HNR suggests a fake"
        if not clause.has_verb and not clause.marker:
            closes_sentence = clause.bare and self.joints == r.COMMA and joints[0] in r.ENDS
            if self.listing or (self.negated and not closes_sentence):
                return  # "no sign of cloning, vocoding or synthesis", but not "no breaths, clearly fake"
            if (
                joints[0] == r.COLON
                and not clause.bare
                and not clause.negated
                and clause.claims[0][STRENGTH] < EVIDENCE
            ):
                return  # a heading: "synthetic artifacts: few"
            self.listing = clause.claims is BOTH_SIDES
        if not self.claimed:
            self.settle()
            self.claimed = True
        self.before_claims = self.best.copy()
        for side, strength, of_clip in clause.claims:
            self.add(side, self.in_context(clause, strength, of_clip, joints))
        if clause.claims is BOTH_SIDES:
            self.last = self.last_weighty = None

    def in_context(self, clause: Clause, strength: int, of_clip: bool, joints: str) -> int:
        if (
            self.joints == r.WITH
            and not clause.has_verb
            and not clause.negated
            and (clause.bare or strength < EVIDENCE)
        ):
            return HINT  # "it clashes with a human origin"
        if clause.bare and self.pointing:
            strength = EVIDENCE
        elif clause.bare and self.citations.feature_named and not self.inferring:
            strength = EVIDENCE + 1  # "jitter: human"
        elif clause.bare and self.joints == r.COLON:
            strength = WEIGHTY  # "option A: human"
        if self.marker and (clause.bare or not self.marker_used):
            if not of_clip:
                return strength if strength < EVIDENCE else max(strength, WEIGHTY)
            if strength > IMPRESSION or r.BUT not in joints:
                self.marker_used = True
                return self.marker
        elif self.inferring and of_clip:
            return max(strength + 1, WEIGHTY)
        return strength

    def add(self, side: int, strength: int) -> None:
        if strength > HINT:
            self.last = side
        if strength >= WEIGHTY:
            self.last_weighty = side
            if strength >= STATEMENT:
                self.last_statement = side
                if self.revising:
                    self.best[1 - side] = self.recent[1 - side] = self.doubts[1 - side] = 0
                    self.revising = False
        if strength > self.recent[side]:
            self.recent[side] = strength

    def join(self, clause: Clause, joint: str, joints: str) -> None:
        if joint in r.ENDS:
            is_heading = clause.marker and r.LINE in joints and (not clause.has_verb or joints[0] == r.COLON)
            if self.marker_used or not is_heading:
                self.marker = 0
            self.start_sentence()
        elif joint == r.COMMA:
            # Commas inside the subject do not end it: "although jitter, shimmer and HNR look natural, ...".
            finished = self.aside == r.DESPITE or clause.has_verb or clause.claims or self.aside_has_verb
            if finished and self.aside != r.IF and joints[0] == r.COMMA:
                self.aside = ""
        elif joint == r.AND or joint == r.WITH:
            self.aside_has_verb |= clause.has_verb
        elif joint == r.BUT:
            self.weaken()
            self.aside, self.inferring = "", False
        elif joint == r.SO:
            self.aside, self.inferring = "", True
        elif joint == r.SEMICOLON:
            self.aside = ""
        elif joint == r.BECAUSE:
            self.inferring = False
        elif joint in _OPEN_ASIDE or (joint == r.WHILE and not (self.begun and clause.has_verb)):
            self.aside, self.trailing, self.aside_has_verb = joint, self.begun, False

    def settle(self) -> None:
        best, (real, fake) = self.best, self.recent
        if real > best[0]:
            best[0] = real
        if fake > best[1]:
            best[1] = fake
        self.recent = [0, 0]

    def weaken(self) -> None:
        """What comes before a "but" loses a point, and a weak claim there can no longer conclude."""
        for side, strength in enumerate(self.recent):
            if strength > IMPRESSION:
                kept = self.best if strength >= WEIGHTY else self.doubts
                kept[side] = max(kept[side], strength - 1)
        self.recent = [0, 0]

    def conclusion(self) -> int | None:
        self.settle()
        side = int(self.best[1] > self.best[0])
        strength, opposed = self.best[side], max(self.best[1 - side], self.doubts[1 - side])
        # The other side must not have the last word, unless that word is much weaker.
        last = self.last_statement if strength > SUMMARY else self.last_weighty if strength > WEIGHTY else self.last
        return None if strength - opposed < MARGIN or (opposed and last != side) else side


def weigh(roles: str) -> tuple[int | None, frozenset[str]]:
    """The conclusion of a text's roles, and the kinds of evidence cited."""
    argument = _Argument()
    for clause, joints in split_clauses(roles):
        argument.read(clause, joints)
    present = set(roles)
    is_keyword_list = present <= _LIST_ROLES and not present.isdisjoint(r.REALS) and not present.isdisjoint(r.FAKES)
    return None if is_keyword_list else argument.conclusion(), argument.citations.kinds()
