"""What an observation of the classic game shows."""

from collections.abc import Callable
from functools import lru_cache

from env_service.classic.analysis import Analyst
from env_service.classic.episodes import EpisodeState, RequestSteps
from env_service.classic.evidence import Measurement
from env_service.classic.hints import hint
from voiceenv.features import HIDDEN, N_FEATURES, SLOT, TEMPORAL_FEATURES
from voiceenv.v1 import observation_pb2 as pb

CACHED_STATES = 8192  # One task and reward mode has about this many, of which a trained policy visits few.

_TEMPORAL_SLOTS = slice(SLOT[TEMPORAL_FEATURES[0]], SLOT[TEMPORAL_FEATURES[-1]] + 1)
_ALL_HIDDEN = [HIDDEN] * N_FEATURES


def observe(
    state: EpisodeState, measured_at: Callable[[int], Measurement], analyst: Analyst, observation: pb.Observation
) -> None:
    """Fill in `observation`. `measured_at(step)` is the clip as a request at that step measured it."""
    progress, shown, analysed = _without_evidence(state)
    observation.MergeFromString(progress)
    visible = observation.visible_features
    visible.SetInParent()

    temporal, spectral, comparison = [measured_at(step) if step else None for step in shown]
    features = list(spectral.z_scores if spectral else _ALL_HIDDEN)
    features[_TEMPORAL_SLOTS] = (temporal.z_scores if temporal else _ALL_HIDDEN)[_TEMPORAL_SLOTS]
    observation.features.extend(features)
    if temporal:
        visible.temporal.CopyFrom(temporal.temporal())
    if spectral:
        visible.spectral.CopyFrom(spectral.spectral())
    if comparison:
        visible.comparison.CopyFrom(comparison.comparison())
        observation.comparison_result.CopyFrom(comparison.comparison())
    if analysed:  # An analysis stays as it was, even if evidence has been requested again since.
        analysis = analyst.analyse(*[measured_at(step) if step else None for step in analysed])
        visible.analysis.CopyFrom(analysis)
        observation.evidence_summary = analysis.summary


@lru_cache(CACHED_STATES)
def _without_evidence(state: EpisodeState) -> tuple[bytes, RequestSteps, RequestSteps | None]:
    """The encoded fields that do not depend on the clip, and the requests that are shown and that were analysed."""
    progress = pb.Observation(
        task_name=state.task.name,
        difficulty=state.task.difficulty,
        step_number=len(state.history),
        hint=hint(state),
        available_actions=state.available_actions,
        actions_taken=state.history,
    )
    return progress.SerializeToString(), state.shown_requests(), state.analysed_requests()
