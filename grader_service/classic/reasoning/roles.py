"""The roles that a word can have, like part-of-speech tags. Each is one character, so a text becomes a short string."""

# The two classes. A quality describes a sound and is weaker than a name; a likeness is weaker still.
REAL, REAL_QUALITY, REAL_LIKE = "R", "r", "1"
FAKE, FAKE_QUALITY, FAKE_LIKE = "F", "f", "2"

# Evidence.
TEMPORAL, SPECTRAL, COMPARISON = "T", "S", "C"
METRIC = "M"  # "Distance" cites the comparison, unless it is said of another feature.
CLOSER = "K"  # "Closer to" is read like METRIC, and it also points to a class.
FETCH = "G"  # A negated "request" means that the evidence was never seen.
SKIPPED = "X"

# Nouns and small words.
WORD = "w"  # This stands for any word that the vocabulary lacks.
NUMBER = "0"
CLIP = "c"
PRONOUN = "i"
PLURAL = "s"  # "Voices" refers to a class in general.
FINDINGS = "e"  # "the evidence", as a whole
WHICH = "j"
THAT = "x"
THE = "t"
TO = ">"
IN = "n"
FOR = "4"
OR = "o"

# Verbs.
IS = "="
LOOKS = "l"
POINTS = "p"
THINK = "k"
VERB = "v"
SPOKE = "m"  # "a person said this"
WINS = "W"  # "fake is more likely"
LOSES = "L"  # "fake is unlikely"
TYPICAL = "y"

# Negation.
NOT = "-"
NOTHING = "N"  # It reaches across verbs: "nothing here looks fake".
NOR = "|"  # It continues a negation, where a second "not" would undo it.
LACK = "_"  # It ends at the verb: "the lack of jitter suggests a fake".
TOO = "z"
UNLIKE = "u"

# Words that say how strongly a claim is made.
MAYBE = "h"
LIKELY = "q"
STRONGLY = "!"
USUALLY = "g"
THAN = "<"  # The rest of the clause is a reference point, or is not asserted.
NORM = "%"  # "Threshold" is read like THAN, and a class word just before it is not asserted either.
AFFINITY, DISTANCE = "@", "~"  # These are norms on which a high value, or a low one, points to the class.
MORE, LESS = "^", "`"
WOULD = "d"
UNSURE = "U"
OVERALL = "O"
VERDICT = "V"
REVISE = "E"  # The next statement replaces those before it.
RETRACT = "Q"  # It takes back the clause before it.

# Connectives: the punctuation marks and conjunctions that join clauses.
STOP, QUESTION, LINE, SEMICOLON, COMMA, COLON = ".", "?", "/", ";", ",", ":"
OPEN, CLOSE = "(", ")"
AND, WITH, BUT, SO, BECAUSE = "&", "+", "B", "H", "b"
ALTHOUGH, WHILE, DESPITE, IF = "A", "a", "D", "I"

REALS = REAL + REAL_QUALITY + REAL_LIKE
FAKES = FAKE + FAKE_QUALITY + FAKE_LIKE
CLASSES = REALS + FAKES
EVIDENCE = TEMPORAL + SPECTRAL + COMPARISON + METRIC
VERBS = IS + LOOKS + POINTS + THINK + VERB + WOULD + FETCH + SKIPPED
NORMS = NORM + AFFINITY + DISTANCE
NEGATORS = NOT + NOTHING + NOR + LACK
ENDS = STOP + QUESTION + LINE
CONNECTIVES = ENDS + SEMICOLON + COMMA + COLON + OPEN + WITH + BUT + SO + BECAUSE + ALTHOUGH + WHILE + DESPITE + IF
