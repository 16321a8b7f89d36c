"""The agent that is fitted on train episodes, and takes a further look when it expects that to pay."""

from dataclasses import dataclass

import numpy as np

from agent_client.agents.base import Agent, verdict
from agent_client.agents.classic.fitting import Detector, Floats, balanced, fit_detector
from agent_client.agents.classic.training_data import TrainingDataCollector
from agent_client.agents.recorder import EpisodeRecorder
from voiceenv.classic.actions import ANALYZE, COMPARISON, SPECTRAL, TEMPORAL, History, standard_steps
from voiceenv.classic.tasks import REALTIME_STEP_COST, TASKS, Task
from voiceenv.features import N_FEATURES
from voiceenv.observation import Observation

_WORTH_ASKING_AGAIN = 0.01  # In streaming a step costs no skill, so this is only what makes it worth the wait.


@dataclass(frozen=True)
class _Plan:
    first: History
    further: History  # Taken if the skill that it is expected to add is above `price`.
    price: float


def _plan(task: Task) -> _Plan:
    if task.realtime:
        return _Plan((TEMPORAL, SPECTRAL), (COMPARISON,), REALTIME_STEP_COST)
    if task.noise:  # There is room to ask for one kind again, so that kind takes the noisiest step.
        return _Plan((SPECTRAL, COMPARISON, TEMPORAL, ANALYZE), (SPECTRAL,), _WORTH_ASKING_AGAIN)
    return _Plan(standard_steps(task), (), 0)


@dataclass(frozen=True)
class _Fit:
    early: Detector
    late: Detector
    gain: float  # Times `_uncertainty_weight`, the skill that the further look is expected to add.


class Learned(Agent):
    name, reference = "learned", True

    def __init__(self) -> None:
        self._fits: dict[str, _Fit] = {}

    async def prepare(self, task: Task, collector: TrainingDataCollector) -> None:
        plan = _plan(task)
        training = await collector.collect(task, plan.first + plan.further)

        def fit(steps: History) -> Detector:
            inputs = np.array([_inputs(observations[len(steps) - 1]) for observations in training.observations])
            return fit_detector(inputs, training.labels, training.speakers)

        early = fit(plan.first)
        late = fit(plan.first + plan.further) if plan.further else early
        mean_weight = float(balanced(training.labels) @ _uncertainty_weight(early.held_out))
        self._fits[task.name] = _Fit(early, late, (late.skill - early.skill) / max(mean_weight, 1e-12))

    async def play(self, recorder: EpisodeRecorder) -> None:
        task = TASKS[recorder.observation.task_name]
        plan, fit = _plan(task), self._fits[task.name]
        await recorder.take(*plan.first)
        p_fake = fit.early.p_fake(_inputs(recorder.observation))
        if fit.gain * _uncertainty_weight(np.array(p_fake)) > plan.price:
            await recorder.take(*plan.further)
            p_fake = fit.late.p_fake(_inputs(recorder.observation))
        await recorder.step(verdict(p_fake, "Judging by the spectral features, jitter, shimmer and HNR,"))


def _uncertainty_weight(p_fake: Floats) -> Floats:
    """A small change in the log-odds adds skill in proportion to this: most where the agent is least sure."""
    return (p_fake * (1 - p_fake)) ** 2


def _inputs(observation: Observation) -> Floats:
    """The z-scores and, once compared, how far the clip is from both classes.

    Which class it is closer to is left out: the centroids were fitted on the lessons, so there that tells the label.
    """
    inputs = observation.features
    if seen := observation.comparison_result:
        distance = (seen["euclidean_distance_to_real"] + seen["euclidean_distance_to_fake"]) / 2
        inputs.append((distance - N_FEATURES**0.5) / 2)
    return np.array(inputs)
