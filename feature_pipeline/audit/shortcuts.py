"""How well the label can be guessed from things that are not the voice."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from feature_pipeline.audit.accuracy import accuracy_with_interval, histogram
from feature_pipeline.classifier import Floats, Labels, correctness, cross_validated, fit_rows
from feature_pipeline.clips import Clip, labels_of
from voiceenv.features import FAKE, LABEL_NAMES

UNITS = {
    "duration": "s",
    "leading_silence": "s",
    "peak_level": "dBFS",
    "sample_rate": "Hz",
    "bandwidth": "Hz",
    "codec": "",
}
CATEGORIES = ("sample_rate", "codec")
GIVES_AWAY = 0.65  # A balanced accuracy, if its interval also lies above chance.
_MAX_CATEGORIES = 8


def find_shortcuts(clips: Sequence[Clip]) -> list[dict[str, Any]]:
    """One rule of a few thresholds for each circumstance, scored by cross-validation over all splits."""
    sample = [clips[row] for row in fit_rows(np.arange(len(clips)), labels_of(clips))]
    labels = labels_of(sample)
    # Clip by clip: a class that is one speaker at one sample rate is the very thing to warn of.
    rows = np.arange(len(sample))
    found = []
    for name, unit in UNITS.items():
        values = np.array([getattr(clip.measurement.channel_info, name) for clip in sample])
        shortcut: dict[str, Any] = {"name": name, "unit": unit}
        if name in CATEGORIES:
            common = [value for value, _ in Counter(values.tolist()).most_common(_MAX_CATEGORIES)]
            table = np.array([values == value for value in common], np.float64).T
            counts = {
                word: table[labels == label].sum(axis=0).astype(int).tolist() for label, word in enumerate(LABEL_NAMES)
            }
            shortcut["histogram"] = {"categories": list(map(str, common)), **counts}
        else:
            table = values[:, None]
            shortcut["histogram"] = histogram(values, labels)
        for label, word in enumerate(LABEL_NAMES):
            shortcut[f"typical_{word}"] = _typical(values[labels == label], name, unit)
        shortcut |= accuracy_with_interval(
            correctness(cross_validated(table, labels, rows, _tree), labels), labels, rows
        )
        shortcut["gives_away"] = shortcut["accuracy"] >= GIVES_AWAY and shortcut["interval"][0] > 0.5
        found.append(shortcut)
    return found


def _tree(x_train: NDArray[np.floating], labels: Labels, x_test: NDArray[np.floating]) -> Floats:
    tree = DecisionTreeClassifier(
        max_leaf_nodes=4, min_weight_fraction_leaf=0.05, class_weight="balanced", random_state=0
    )
    probabilities: Floats = tree.fit(x_train, labels).predict_proba(x_test)[:, FAKE].round(9)
    return probabilities


def _typical(values: NDArray[Any], name: str, unit: str) -> str:
    if name not in CATEGORIES:
        return f"{round(float(np.median(values)), 2):g} {unit}"
    value, count = Counter(values.tolist()).most_common(1)[0]
    return f"{value} {unit}".strip() + ("" if count == len(values) else f" ({count / len(values):.0%})")
