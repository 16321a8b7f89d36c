"""Practice calls, made up from the train voices that an agent has measured, on which it tries out its policies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voiceenv.cases.fitting import LabelledVoice
from voiceenv.cases.posterior import Floats


class PracticeCalls(NamedTuple):
    """Calls of one length. Half are real and half are fake."""

    readings: Floats  # (calls, segments, tools), with NaN where a reading is unavailable.
    labels: NDArray[np.intp]

    def skill(self, p_fake: Floats) -> float:
        return 1 - 4 * float(np.mean((p_fake - self.labels) ** 2))


class PracticeSampler:
    """Puts calls together from one channel's voices, much as the game does. It needs a voice of each class."""

    def __init__(self, voices: Sequence[LabelledVoice], spliced: bool) -> None:
        self._spliced = spliced
        self._readings = np.concatenate([voice.readings for voice in voices])
        self._sizes = np.array([len(voice.readings) for voice in voices])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._fake = np.array([voice.fake for voice in voices])
        fakes, clones = np.flatnonzero(self._fake).tolist(), defaultdict(list)
        for number in fakes:
            clones[voices[number].speaker].append(number)
        self._donors = [clones.get(voice.speaker, fakes) for voice in voices]

    def calls(self, length: int, pairs: int) -> PracticeCalls:
        rng = np.random.default_rng(length)
        humans = self._voices(False, length, pairs, rng)
        real = self._rows(humans, length, rng)
        if self._spliced:
            draws = zip(humans.tolist(), rng.random(pairs).tolist(), strict=True)
            donors = np.array([self._donors[host][int(draw * len(self._donors[host]))] for host, draw in draws])
            fake = self._rows(humans, length, rng)
            fake[np.arange(pairs), np.arange(pairs) % length] = self._rows(donors, 1, rng)[:, 0]
        else:
            fake = self._rows(self._voices(True, length, pairs, rng), length, rng)
        return PracticeCalls(self._readings[np.concatenate([real, fake])], np.repeat([0, 1], pairs))

    def _voices(self, fake: bool, length: int, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Each voice equally often. Those with under half the segments are left out, if any has more."""
        in_class = self._fake == fake
        enough = min((length + 1) // 2, self._sizes[in_class].max())
        return rng.permutation(np.resize(rng.permutation(np.flatnonzero(in_class & (self._sizes >= enough))), count))

    def _rows(self, voices: NDArray[np.intp], length: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Segments of each voice in a random order. They repeat only where too few of a voice were measured."""
        sizes = self._sizes[voices, None]
        keys = rng.random((len(voices), int(sizes.max())))
        keys[np.arange(keys.shape[1]) >= sizes] = 2
        places = np.take_along_axis(keys.argsort(axis=1), np.arange(length) % sizes, axis=1)
        rows: NDArray[np.intp] = self._starts[voices, None] + places
        return rows
