"""How the classic game's analysis weighs the vote of one signal."""

import math

_MOST_RELIABLE = 0.99  # A signal that never failed on train must not outvote any number of others.


def vote_weight(reliability: float) -> float:
    """The log-odds of a signal's reliability, which is the best weight for an independent vote."""
    reliability = min(max(reliability, 0.5), _MOST_RELIABLE)
    return math.log(reliability / (1 - reliability))
