"""The agent that follows the analysis, as confidently as the analysis deserves."""

import math
from collections.abc import Sequence

import numpy as np

from agent_client.agents.base import Agent, verdict
from agent_client.agents.classic.fitting import Floats, Labels, Mask, calibration, folds, sigmoid
from agent_client.agents.classic.training_data import TrainingDataCollector
from agent_client.agents.recorder import EpisodeRecorder
from voiceenv.classic.actions import ANALYZE, SPECTRAL, History, standard_steps
from voiceenv.classic.tasks import TASKS, Task
from voiceenv.dataset.statistics import COMPARISON_SIGNAL, compare, fit_statistics
from voiceenv.features import FAKE, FEATURE_NAMES, LABEL_NAMES, REAL, SPECTRAL_FEATURES
from voiceenv.observation import Observation


class Tally(Agent):
    name, reference = "tally", True

    def __init__(self) -> None:
        self._log_odds: dict[str, float] = {}  # Of fake, when every signal says so.

    async def prepare(self, task: Task, collector: TrainingDataCollector) -> None:
        training = await collector.collect(task, _steps(task))
        z_scores = np.array([observations[-1].features for observations in training.observations])
        names = [signal["name"] for signal in training.observations[0][-1].visible_features["analysis"]["signals"]]
        # The service fitted its analysis on these very clips, so on them it looks good even if the features are noise.
        margins = np.zeros(len(z_scores))
        for held in folds(training.labels, training.speakers):
            margins[held] = refitted_margins(z_scores, training.labels, ~held, names)[held]
        self._log_odds[task.name] = calibration(margins, training.labels, training.speakers)

    async def play(self, recorder: EpisodeRecorder) -> None:
        task = TASKS[recorder.observation.task_name]
        await recorder.take(*_steps(task))
        p_fake = float(sigmoid(np.array(self._log_odds[task.name] * vote_margin(recorder.observation))))
        await recorder.step(verdict(p_fake, "Going by the analysis of the spectral features,"))


def _steps(task: Task) -> History:
    return (SPECTRAL, ANALYZE) if task.realtime else standard_steps(task)


def vote_margin(observation: Observation) -> float:
    """The margin of the analysis's vote, from -1 (all for real) to 1 (all for fake)."""
    signals = observation.visible_features["analysis"]["signals"]
    says_fake = np.array([signal["points_to"] == LABEL_NAMES[FAKE] for signal in signals])
    return float(_margin(says_fake, [signal["reliability"] for signal in signals]))


def refitted_margins(z_scores: Floats, labels: Labels, rows: Mask, names: Sequence[str]) -> Floats:
    """Each clip's vote_margin under an analysis with signals of the same kinds as `names`, fitted on `rows` alone."""
    fitted = fit_statistics(z_scores.astype(np.float32), labels, np.flatnonzero(rows))
    centroids = np.array([fitted["centroids"][name] for name in LABEL_NAMES])
    cosines, _ = compare((z_scores - fitted["mean"]) / fitted["std"], centroids)
    values = dict(zip(FEATURE_NAMES, z_scores.T, strict=True)) | {
        COMPARISON_SIGNAL: cosines[:, REAL] - cosines[:, FAKE]
    }
    signals = fitted["signals"]
    best_spectral = iter(sorted(SPECTRAL_FEATURES, key=lambda name: -signals[name]["reliability"]))
    chosen = [next(best_spectral) if name in SPECTRAL_FEATURES else name for name in names if name in values]
    says_fake = [(values[name] > signals[name]["threshold"]) == signals[name]["fake_above"] for name in chosen]
    return _margin(np.array(says_fake), [signals[name]["reliability"] for name in chosen])


def _margin(says_fake: Mask, reliabilities: Sequence[float]) -> Floats:
    kept = [min(max(reliability, 0.5), 0.99) for reliability in reliabilities]
    weights = [math.log(reliability / (1 - reliability)) for reliability in kept]
    return np.asarray(np.array(weights) @ (2 * says_fake - 1) / (math.fsum(weights) or 1))
