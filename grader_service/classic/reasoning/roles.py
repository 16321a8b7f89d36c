"""The parts that a word can play. Each is one character, so that a text becomes a short string of roles."""

# The two classes. A quality describes a sound and is weaker than a name; a likeness is weaker still.
REAL, REAL_QUALITY, REAL_LIKE = "R", "r", "1"
FAKE, FAKE_QUALITY, FAKE_LIKE = "F", "f", "2"

# Evidence.
TEMPORAL, SPECTRAL, COMPARISON = "T", "S", "C"
METRIC = "M"  # "distance": the comparison, unless it is said of another feature
CLOSER = "K"  # "closer to": the same, and it points to a class
FETCH = "G"  # "request": negated, the evidence was never seen
SKIPPED = "X"

# Nouns and small words.
WORD = "w"  # any word that the vocabulary lacks
NUMBER = "0"
CLIP = "c"
PRONOUN = "i"
PLURAL = "s"  # "voices": a class at large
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
NOTHING = "N"  # reaches across verbs: "nothing here looks fake"
NOR = "|"  # carries a negation on, where a second "not" would undo it
LACK = "_"  # ends at the verb: "the lack of jitter suggests a fake"
TOO = "z"
UNLIKE = "u"

# How firmly a thing is said.
MAYBE = "h"
LIKELY = "q"
STRONGLY = "!"
USUALLY = "g"
THAN = "<"  # the rest of the clause is a yardstick or is not asserted
NORM = "%"  # "threshold": the same, and so is a class word just before it
AFFINITY, DISTANCE = "@", "~"  # norms on which more, or less, is a sign of the class
MORE, LESS = "^", "`"
WOULD = "d"
UNSURE = "U"
OVERALL = "O"
VERDICT = "V"
REVISE = "E"  # the next statement replaces those before it
RETRACT = "Q"  # takes back the clause before it

# What joins clauses.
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
JOINTS = ENDS + SEMICOLON + COMMA + COLON + OPEN + WITH + BUT + SO + BECAUSE + ALTHOUGH + WHILE + DESPITE + IF
