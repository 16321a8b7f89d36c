"""Finds the kinds of evidence that a text cites. Saying that evidence was not seen does not cite it."""

from grader_service.classic.reasoning import roles as r
from grader_service.classic.reasoning.clauses import COMPARISON, SPECTRAL, TEMPORAL, Clause

_NAMES = {TEMPORAL: "temporal", SPECTRAL: "spectral", COMPARISON: "comparison"}
_KINDS = [frozenset(name for bit, name in _NAMES.items() if bits & bit) for bits in range(8)]
_END_A_LIST = frozenset(r.ENDS + r.BUT + r.SO + r.SEMICOLON + r.BECAUSE)
_ENDS = frozenset(r.ENDS)


class Citations:
    """Gathers citations clause by clause. Commas cut a list into fragments, which share the list's verb."""

    def __init__(self) -> None:
        self.cited = 0  # This, `listed` and `heading` are bit masks of kinds of evidence.
        self.listed = 0  # These kinds were named in fragments whose verb is still to come.
        self.withholding = False  # The last verb said that evidence was not seen.
        self.feature_named = False  # A feature was named earlier in this sentence.
        self.sentence_ended = False
        self.heading = 0  # These kinds were named just before a colon.

    def read(self, clause: Clause, connectives: str) -> None:
        if self.sentence_ended:
            self.feature_named = False
        cites = clause.cites
        # In "jitter is 0.02, closer to real", it is the jitter that is closer.
        if clause.closer and (not self.feature_named or clause.roles == r.CLOSER or clause.has_own_subject()):
            cites |= COMPARISON
        if cites:
            self.feature_named = True

        if clause.withheld:
            if not cites and (r.AND in clause.roles or r.OR in clause.roles):
                self.listed = 0  # "jitter, MFCCs and the comparison were not requested"
            self.cited |= cites | (self.listed & ~self.heading)  # "spectral: not requested"
            self.listed, self.withholding = 0, True
        elif clause.has_verb or clause.claims or r.NUMBER in clause.roles or r.PRONOUN in clause.roles:
            self.cited |= cites | self.listed
            self.listed, self.withholding = 0, False
        elif not self.withholding:  # "I did not request jitter, MFCCs or the comparison" cites none of them.
            self.listed |= cites

        self.heading = cites if connectives == r.COLON else 0
        self.sentence_ended = not _ENDS.isdisjoint(connectives)
        if (self.listed or self.withholding) and not _END_A_LIST.isdisjoint(connectives):
            self.cited |= self.listed
            self.listed, self.withholding = 0, False

    def kinds(self) -> frozenset[str]:
        return _KINDS[self.cited]
