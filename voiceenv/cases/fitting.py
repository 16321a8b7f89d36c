"""Fits the posterior to labelled segments by expectation-maximisation, with no random numbers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voiceenv.cases.posterior import (
    LEVELS,
    MISSING,
    Floats,
    Posterior,
    emission_table,
    profile_likelihoods,
    to_levels,
)
from voiceenv.cases.tasks import MAX_SEGMENTS
from voiceenv.speakers import speaker_key

UNSEEN_SHARE = 0.04  # The share of fakes that are assumed to come from a new generator that reads like a human.

_MIN_SEGMENTS = 12  # Of each class. With fewer, the model states 0.5.
_MAX_VOICES = 600  # Of each class, evenly spread: the model is too small to gain from more.
_MAX_VOICE_SEGMENTS = 24
_MAX_PROFILES = 12  # Started in each class.
_MAX_KINDS = 8  # Of each class.
_ITERATIONS = 20
_KIND_SMOOTHING = 10.0  # Segments' worth of its whole class that each kind is given.
_SWAP_SMOOTHING = 40.0
_CLASS_SMOOTHING = 2.0  # Segments' worth of both classes that each class is given.
_LEAST_NOISE = 0.25  # Of a tool's standard deviation.
_BROAD_SHARE = 0.05  # The prior of the kind that stands for a whole class.
_FOLDS = 3
_TRUST_LEVELS = (1.0, 0.98, 0.95, 0.9, 0.8, 0.6, 0.4, 0.2, 0.0)

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class LabelledVoice:
    """The readings (segments, tools) of one human speaker or synthetic voice. A fake of a human has that `speaker`."""

    readings: Floats
    fake: bool
    speaker: str


def fit_posterior_to_table(
    readings: ArrayLike, rows: Iterable[Mapping[str, Any]], *, unseen_share: float = UNSEEN_SHARE
) -> Posterior:
    """Fit on one channel's readings (segments, tools) and the same segments' rows of a case set."""
    table = np.asarray(readings, np.float64)
    members = defaultdict(list)
    for number, row in enumerate(rows):
        fake = row["label"] == "fake"
        speaker = speaker_key(row["speaker"]) or f"\n{row['recording']}"
        members[fake, speaker, row["generator"] if fake else ""].append(number)
    voices = [LabelledVoice(table[numbers], fake, speaker) for (fake, speaker, _), numbers in members.items()]
    return fit_posterior(voices, table.shape[1], unseen_share=unseen_share)


def fit_posterior(voices: Iterable[LabelledVoice], tools: int, *, unseen_share: float = UNSEEN_SHARE) -> Posterior:
    """Fit the model, and then weaken it as far as cross-validation by speaker asks."""
    sample = _sample(voices)
    if not _is_enough(sample):
        return Posterior.uninformed(tools)
    model = _weaken(_fit(sample), _cross_validated_trust(sample))
    return _rounded(_allow_for_unseen(model, unseen_share))


def _evenly(items: Sequence[_Item], most: int) -> list[_Item]:
    count = min(most, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]


def _sample(voices: Iterable[LabelledVoice]) -> list[LabelledVoice]:
    """A bounded sample of the segments that have a reading. Human voices come first."""
    classes: tuple[list[LabelledVoice], ...] = ([], [])
    for voice in sorted(voices, key=lambda voice: voice.speaker):
        if np.isfinite(voice.readings).any():
            classes[voice.fake].append(voice)
    sample = []
    for voice in (*_evenly(classes[0], _MAX_VOICES), *_evenly(classes[1], _MAX_VOICES)):
        read = np.flatnonzero(np.isfinite(voice.readings).any(axis=1)).tolist()
        sample.append(replace(voice, readings=voice.readings[_evenly(read, _MAX_VOICE_SEGMENTS)]))
    return sample


def _is_enough(voices: Sequence[LabelledVoice], least: int = _MIN_SEGMENTS) -> bool:
    return all(sum(len(voice.readings) for voice in voices if voice.fake == fake) >= least for fake in (False, True))


class _Table:
    """The voices' segments as one array, in which those of a voice are consecutive."""

    def __init__(self, voices: Sequence[LabelledVoice]) -> None:
        self.levels = to_levels(np.concatenate([voice.readings for voice in voices]))
        self.known = (self.levels != MISSING).astype(np.float64)
        self.values = np.append(LEVELS, 0.0)[self.levels]
        self.sizes = np.array([len(voice.readings) for voice in voices])
        self.fake = np.array([voice.fake for voice in voices])
        self.voice_of = np.repeat(np.arange(len(voices)), self.sizes)

    def sum_by_voice(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes)

    def kind_likelihoods(self, as_kind: Floats) -> Floats:
        """(voices, kinds) from (segments, kinds). A voice counts as MAX_SEGMENTS segments at most."""
        logs = self.sum_by_voice(np.log(as_kind)) * np.minimum(1, MAX_SEGMENTS / self.sizes)[:, None]
        likelihoods: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        return likelihoods


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def _spread_rows(points: Floats, in_class: NDArray[np.bool_], most: int) -> list[int]:
    """Rows of one class, evenly spread from the lowest readings to the highest."""
    rows = np.flatnonzero(in_class)
    return _evenly(rows[np.argsort(points[rows].sum(axis=1), kind="stable")].tolist(), max(1, most))


def _fit(voices: Sequence[LabelledVoice]) -> Posterior:
    table = _Table(voices)
    values, known = table.values, table.known
    counted = np.maximum(known.sum(axis=0), 1)
    mean = values.sum(axis=0) / counted
    deviation = np.maximum(np.sqrt((known * (values - mean) ** 2).sum(axis=0) / counted), 0.1)
    filled = np.where(known, values, mean)
    to_scale = np.sqrt(3) / np.pi  # A logistic distribution's scale for each unit of standard deviation.

    classes = (~table.fake, table.fake)
    seeds = []
    for in_class in classes:
        segments = in_class[table.voice_of]
        seeds += _spread_rows(filled, segments, min(_MAX_PROFILES, int(segments.sum()) // 12))
    centres, scales = filled[seeds], 0.5 * to_scale * deviation
    likelihoods = profile_likelihoods(emission_table(centres, scales), table.levels)
    usage = table.sum_by_voice(_normalised(likelihoods))
    typical = table.sum_by_voice(filled) / table.sizes[:, None]
    founders = [_spread_rows(typical, in_class, min(_MAX_KINDS, int(in_class.sum()) // 4)) for in_class in classes]
    kind_is_fake = table.fake[founders[0] + founders[1]]
    kinds = _normalised(usage[founders[0] + founders[1]] + 0.1)
    allowed = table.fake[:, None] == kind_is_fake
    prior = np.ones(len(kinds))

    for _ in range(_ITERATIONS):
        as_kind = likelihoods @ kinds.T
        membership = _normalised((table.kind_likelihoods(as_kind) + 1e-200) * prior * allowed)
        weights = membership[table.voice_of] / as_kind
        counts = kinds * (weights.T @ likelihoods)
        profiles = likelihoods * (weights @ kinds)  # P(profile | segment, voice).

        prior = membership.sum(axis=0) + 0.5
        both = _CLASS_SMOOTHING * _normalised(counts.sum(axis=0) + 1)
        broad = _normalised(np.array([counts[~kind_is_fake].sum(axis=0), counts[kind_is_fake].sum(axis=0)]) + both)
        kinds = _normalised(counts + _KIND_SMOOTHING * broad[kind_is_fake.astype(int)])
        seen, sums = profiles.T @ known, profiles.T @ values
        centres = (sums + 1e-3 * mean) / (seen + 1e-3)
        squares = (values**2).sum(axis=0) - (2 * centres * sums - centres**2 * seen).sum(axis=0)
        scales = to_scale * np.sqrt(np.maximum(squares / counted, (_LEAST_NOISE * deviation) ** 2))
        likelihoods = profile_likelihoods(emission_table(centres, scales), table.levels)

    swaps = _fit_swaps(voices, table.sum_by_voice(profiles), membership, broad[1])
    own = [np.append((1 - _BROAD_SHARE) * _normalised(prior * (kind_is_fake == fake)), [0, 0]) for fake in (0, 1)]
    own[0][-2] = own[1][-1] = _BROAD_SHARE
    # The fewer voices a class has, the likelier it is that its next one reads like the other class.
    strays = [0.5 / (int(in_class.sum()) + 1) for in_class in classes]
    real_prior, fake_prior = ((1 - strays[label]) * own[label] + strays[label] * own[1 - label] for label in (0, 1))
    return Posterior(centres, scales, np.vstack([kinds, broad]), swaps, real_prior, fake_prior)


def _fit_swaps(voices: Sequence[LabelledVoice], usage: Floats, membership: Floats, all_fakes: Floats) -> Floats:
    """A fake in the host's own voice keeps some of how the host reads. A fake in another voice does not."""
    human_of = {voice.speaker: number for number, voice in enumerate(voices) if not voice.fake}
    clones = [number for number, voice in enumerate(voices) if voice.fake and voice.speaker in human_of]
    others = [number for number, voice in enumerate(voices) if voice.fake and voice.speaker not in human_of]
    hosts = membership[[human_of[voices[number].speaker] for number in clones]]
    of_clones, of_others = (_normalised(usage[group].sum(axis=0) + 5 * all_fakes) for group in (clones, others))
    by_host = _normalised(hosts.T @ usage[clones] + _SWAP_SMOOTHING * of_clones)
    share = float(usage[clones].sum() / usage[clones + others].sum())
    return share * np.vstack([by_host, of_clones, of_clones]) + (1 - share) * of_others


def _weaken(model: Posterior, trust: float) -> Posterior:
    """Move every kind towards the average of both classes. At a trust of 0 no reading says anything."""
    average = (1 - trust) * (model.real_prior + model.fake_prior) / 2 @ model.kinds
    return replace(model, kinds=trust * model.kinds + average, swaps=trust * model.swaps + average)


def _cross_validated_trust(voices: Sequence[LabelledVoice]) -> float:
    """The trust with the least Brier loss on speakers that the fit never saw."""
    numbers: dict[str, int] = {}
    folds = [numbers.setdefault(voice.speaker, len(numbers)) % _FOLDS for voice in voices]
    class_sizes = np.bincount([voice.fake for voice in voices])
    losses = []
    for fold in range(_FOLDS):
        fitted = [voice for voice, number in zip(voices, folds, strict=True) if number != fold]
        held_out = [voice for voice, number in zip(voices, folds, strict=True) if number == fold]
        if held_out and _is_enough(fitted, 1):
            model, table = _fit(fitted), _Table(held_out)
            likelihoods = profile_likelihoods(model.emissions, table.levels)
            weights = 1 / class_sizes[table.fake.astype(int)]
            losses.append([weights @ _losses(_weaken(model, trust), table, likelihoods) for trust in _TRUST_LEVELS])
    return _TRUST_LEVELS[int(np.argmin(np.sum(losses, axis=0)))] if losses else 0.6


def _losses(model: Posterior, table: _Table, likelihoods: Floats) -> Floats:
    """Each voice's Brier loss when it is judged whole, plus its mean loss when each segment is judged alone."""
    as_kind = likelihoods @ model.kinds.T

    def loss(evidence: Floats, fake: NDArray[np.bool_]) -> Floats:
        errors: Floats = evidence @ model.fake_prior / (evidence @ (model.real_prior + model.fake_prior)) - fake
        return errors**2

    alone = table.sum_by_voice(loss(as_kind, table.fake[table.voice_of])) / table.sizes
    total: Floats = loss(table.kind_likelihoods(as_kind), table.fake) + alone
    return total


def _allow_for_unseen(model: Posterior, share: float) -> Posterior:
    return replace(
        model,
        fake_prior=(1 - share) * model.fake_prior + share * model.real_prior,
        swaps=(1 - share) * model.swaps + share * model.kinds,
    )


def _rounded(model: Posterior) -> Posterior:
    """Five significant digits, so that the stored model is small and does not depend on a processor's last bits."""
    stored = model.to_json()
    shorten = np.vectorize(lambda value: float(f"{value:.5g}"))
    return Posterior.from_json({name: value if name == "version" else shorten(value) for name, value in stored.items()})
