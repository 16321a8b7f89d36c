"""What an observation of the classic game shows.

Each field is encoded once and joined to the others, because building every observation as a message triples the CPU
time of a step.
"""

from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from env_service.classic.analysis import Analyst
from env_service.classic.episodes import EpisodeState, RequestSteps
from env_service.classic.evidence import Measurement, byte_range
from env_service.classic.hints import hint
from voiceenv.features import HIDDEN, N_FEATURES, TEMPORAL_FEATURES
from voiceenv.rpc.joining import field_encoder
from voiceenv.v1 import observation_pb2 as pb

_TEMPORAL = byte_range(TEMPORAL_FEATURES[0], len(TEMPORAL_FEATURES))
_BEFORE_TEMPORAL, _AFTER_TEMPORAL = slice(_TEMPORAL.start), slice(_TEMPORAL.stop, None)
_ALL_HIDDEN = array("d", [HIDDEN] * N_FEATURES).tobytes()

_as_features = field_encoder(pb.Observation, "features")
_as_visible_features = field_encoder(pb.Observation, "visible_features")
_analyse = lru_cache(maxsize=512)(Analyst.analyse)  # The steps that follow an analysis show it again.


class Outline(NamedTuple):
    """The part of an observation that depends on the actions so far, and not on the clip."""

    fields: bytes  # An encoded Observation that has no evidence.
    shown: RequestSteps
    analysed: RequestSteps | None
    measured_steps: frozenset[int]  # The steps of all the requests in `shown` and `analysed`.


def outline_of(state: EpisodeState) -> Outline:
    fields = pb.Observation(
        task_name=state.task.name,
        difficulty=state.task.difficulty,
        step_number=len(state.history),
        hint=hint(state),
        available_actions=state.available_actions,
        actions_taken=state.history,
    )
    shown, analysed = state.shown_requests(), state.analysed_requests()
    return Outline(fields.SerializeToString(), shown, analysed, frozenset((*shown, *(analysed or ()))) - {0})


def observe(outline: Outline, measured: Sequence[Measurement | None], analyst: Analyst) -> bytes:
    """The encoded Observation. `measured[step]` is the clip as that step measured it, and `measured[0]` is None."""
    fields, shown, analysed, _ = outline
    temporal, spectral, comparison = measured[shown.temporal], measured[shown.spectral], measured[shown.comparison]
    spectral_z = spectral.z_scores if spectral else _ALL_HIDDEN
    temporal_z = temporal.z_scores if temporal else _ALL_HIDDEN
    features = spectral_z[_BEFORE_TEMPORAL] + temporal_z[_TEMPORAL] + spectral_z[_AFTER_TEMPORAL]
    visible = b""
    if temporal:
        visible += temporal.temporal
    if spectral:
        visible += spectral.spectral
    if comparison:
        visible += comparison.comparison
        fields += comparison.comparison_result
    if analysed:  # An analysis stays as it was, even if evidence has been requested again since.
        analysis, evidence_summary = _analyse(analyst, *[measured[step] for step in analysed])
        visible += analysis
        fields += evidence_summary
    return b"".join((fields, _as_features(features), _as_visible_features(visible)))
