"""Linear logistic calibration: from a score to the natural log of the likelihood ratio of fake to real.

The method is Platt's (1999), with the classes weighted equally, so that the result does not hold their proportion.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize
from scipy.special import expit

_SLOPE_PRIOR_DEVIATION = 2.0  # Of the slope on a standardized score.


@dataclass(frozen=True)
class Calibration:
    """A straight line. `loss` is its cross-entropy on the scores that it was fitted to, in nats."""

    slope: float = 0.0
    intercept: float = 0.0
    loss: float = float(np.log(2))

    def __call__(self, scores: Any) -> Any:
        return self.slope * scores + self.intercept


def calibrate(scores: Any, labels: Any, weights: Any, speakers: float, size: float) -> Calibration:
    """`speakers` and `size` are the effective numbers of speakers and examples. Small ones pull the readings to 0.

    The slope is never negative. The scores come from a fit of the direction, so a negative slope on held-out
    scores means that there was no direction to find.
    """
    fake = labels == 1
    totals = weights[~fake].sum(), weights[fake].sum()
    if min(totals) <= 0:
        return Calibration()
    shares = weights * 0.5 / np.where(fake, totals[1], totals[0])
    centre = float(shares @ scores)
    spread = float(np.sqrt(shares @ (scores - centre) ** 2))
    if spread < 1e-9:
        return Calibration()
    standard = (scores - centre) / spread
    targets = np.where(fake, 1 - 1 / (size + 2), 1 / (size + 2))  # Separable scores then get a finite slope.
    shrinkage = 1 / (size * _SLOPE_PRIOR_DEVIATION**2)

    def objective(line: Any) -> tuple[float, Any]:
        logits = line[0] * standard + line[1]
        errors = shares * (expit(logits) - targets)
        loss = shares @ (np.logaddexp(0, logits) - targets * logits) + shrinkage * line[0] ** 2 / 2
        return float(loss), np.array([errors @ standard + shrinkage * line[0], errors.sum()])

    best = scipy.optimize.minimize(objective, [1.0, 0.0], jac=True, bounds=[(0, None), (None, None)], tol=1e-12)
    # Noise alone gains about 1 / (2 * speakers) nats, so only the gain beyond that is trusted (James-Stein).
    gain = float(np.log(2) - best.fun)
    trust = max(0.0, 1 - 1 / (2 * speakers * gain)) if gain > 0 else 0.0
    slope, intercept = (trust * best.x).tolist()
    return Calibration(slope / spread, intercept - slope * centre / spread, float(best.fun))
