"""The model that turns readings into a probability of fake. docs/case-agents.md describes it.

It is a multilevel latent class model. A voice is of one hidden *kind*, which makes the readings of one speaker or
generator alike. Each segment draws a hidden *profile* from its voice's kind, which makes the readings of one segment
alike. Given the profile, tools read independently, so a reading that is missing or unavailable is simply left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voiceenv.cases.recordings import RecordingBelief, explain_recording
from voiceenv.cases.tasks import MAX_READING
from voiceenv.errors import DatasetError

Floats = NDArray[np.float64]

MODEL_VERSION = 1
LEVELS = np.linspace(-MAX_READING, MAX_READING, 121)  # Every value that a reading can take.
MISSING = len(LEVELS)  # The level of a reading that was not taken or is unavailable.
_LEAST_PROBABILITY = 1e-7  # Of a reading, so that the product over 32 tools cannot underflow.


def to_levels(readings: ArrayLike) -> NDArray[np.intp]:
    """The place of each reading in LEVELS, or MISSING where it is not finite."""
    values = np.asarray(readings, np.float64)
    places = np.rint((np.clip(values, -MAX_READING, MAX_READING) + MAX_READING) * 10)
    return np.where(np.isfinite(values), places, MISSING).astype(np.intp)


def emission_table(centres: Floats, scales: Floats) -> Floats:
    """P(level | profile) as (tools, levels + 1, profiles): logistic, with the tails on the end levels."""
    edges = (LEVELS[1:] + LEVELS[:-1]) / 2
    below = 0.5 + 0.5 * np.tanh((edges[None, :, None] - centres.T[:, None, :]) / (2 * scales[:, None, None]))
    table = np.maximum(np.diff(below, axis=1, prepend=0.0, append=1.0), _LEAST_PROBABILITY)
    return np.concatenate([table, np.ones_like(table[:, :1])], axis=1)


def profile_likelihoods(emissions: Floats, levels: NDArray[np.intp]) -> Floats:
    """P(readings | profile) as (..., profiles) for levels (..., tools), scaled to a mean of 1 in each segment."""
    product: Floats = emissions[0, levels[..., 0]]
    for tool in range(1, len(emissions)):
        product = product * emissions[tool, levels[..., tool]]
    scaled: Floats = product / product.mean(axis=-1, keepdims=True)
    return scaled


@dataclass(frozen=True, eq=False)
class Posterior:
    """The fitted model of one channel. Each row of `kinds` and `swaps`, and each prior, sums to 1."""

    centres: Floats  # (profiles, tools): what each tool typically reads on a segment of each profile.
    scales: Floats  # (tools,): the scale of the noise around those centres.
    kinds: Floats  # (kinds, profiles): P(profile | the voice's kind).
    swaps: Floats  # (kinds, profiles): P(profile of a fake that was spliced in | the human host's kind).
    # Both priors cover every kind. Some humans read like a generator, and a new generator may read like a human,
    # so no amount of evidence makes the model certain.
    real_prior: Floats  # (kinds,)
    fake_prior: Floats  # (kinds,)

    @classmethod
    def uninformed(cls, tools: int) -> "Posterior":
        """The model that states 0.5 whatever it reads."""
        return cls(np.zeros((1, tools)), np.ones(tools), np.ones((1, 1)), np.ones((1, 1)), np.ones(1), np.ones(1))

    @cached_property
    def emissions(self) -> Floats:
        return emission_table(self.centres, self.scales)

    def likelihoods(self, readings: ArrayLike) -> Floats:
        """(..., profiles) for readings (..., tools) that have NaN where there is none."""
        levels = to_levels(readings)
        if levels.shape[-1:] != self.scales.shape:
            raise ValueError(f"readings need one column for each of {len(self.scales)} tools, not {levels.shape}")
        return profile_likelihoods(self.emissions, levels)

    def explain(self, readings: ArrayLike) -> RecordingBelief:
        """Weigh all real, all synthetic and partly synthetic, for readings (segments, tools) in time order."""
        values = np.asarray(readings, np.float64)
        likelihoods = self.likelihoods(values if len(values) else values.reshape(0, len(self.scales)))
        informative = int(np.isfinite(values).any(axis=-1).sum()) if len(values) else 0
        return explain_recording(self, likelihoods, informative)

    def to_json(self) -> dict[str, Any]:
        return {"version": MODEL_VERSION} | {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Posterior":
        try:
            if stored["version"] != MODEL_VERSION:
                raise DatasetError(
                    f"the stored posterior has version {stored['version']} and this voiceenv reads {MODEL_VERSION}; "
                    "build the case set again"
                )
            return cls(*(np.array(stored[field.name], np.float64) for field in fields(cls)))
        except (KeyError, TypeError, ValueError) as error:
            raise DatasetError(f"the stored posterior is damaged ({error!r}); build the case set again") from error
