"""The case game behind the env service's seam."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from env_service.cases.assembly import Case, assemble_case, case_lengths, describe_case, playable_splits
from env_service.cases.episodes import CaseState, Move, move_of
from env_service.cases.observations import add_values, free_to_see, outline
from env_service.dataset_store import VersionStore
from env_service.dataset_text import add_dataset, clip_columns
from env_service.game import Played, new_trajectory
from env_service.tokens import EpisodeKey, encode_key
from voiceenv.cases.actions import RULES_VERSION
from voiceenv.cases.spec import PRICE_REASON, task_spec
from voiceenv.cases.tasks import BUILT_IN_TASKS
from voiceenv.dataset.audio import SEGMENTS, AudioKey
from voiceenv.dataset.case_sets.reading import CaseSet
from voiceenv.errors import VoiceEnvError
from voiceenv.reward_modes import SHAPED
from voiceenv.v1 import env_pb2 as pb
from voiceenv.v1 import grader_pb2
from voiceenv.verdicts import read_verdict

_CACHED_CASES = 16384  # They spare the later steps of an episode the work of assembling its case.
_CACHED_STATES = 4096  # Episodes of one channel and length share a state for as long as they buy the same readings.
_CACHED_OPENINGS = 256  # One for each channel and length of each open case set.
_MOST_EVALUATION_EPISODES = 2000


class _EncodedState(NamedTuple):
    """An episode's state, with each encoded part of a step's result that does not depend on the call's segments."""

    state: CaseState
    key: bytes
    transition: bytes  # It lacks the readings' values.
    trajectory: bytes  # It lacks the truth and the verdict, and is empty until the episode is over.


class CaseGame:
    """The tasks of a case set, in which an agent buys readings of a call's segments. No cache changes a result."""

    def __init__(self, versions: VersionStore[CaseSet]) -> None:
        self.versions = versions
        self._assemble = lru_cache(_CACHED_CASES)(assemble_case)
        self._advance = lru_cache(_CACHED_STATES)(self._encode_state)
        self._free_to_see = lru_cache(_CACHED_OPENINGS)(free_to_see)
        versions.clear_on_close(self._assemble, self._advance, self._free_to_see)

    def task_names(self, fingerprint: str) -> Collection[str]:
        """The tasks of the version that is named, or else of the current one.

        Without a case set they are the built-in ones, so that asking for one of those says how to make a set.
        """
        if fingerprint:
            with suppress(VoiceEnvError):
                return self.versions.open(fingerprint).tasks
        with suppress(VoiceEnvError):
            return self.versions.open(self.versions.current()).tasks
        return BUILT_IN_TASKS

    def rules_version(self, task_name: str) -> int:
        return RULES_VERSION

    def spec(self, task_name: str, fingerprint: str) -> pb.TaskSpec:
        case_set = self.versions.open(fingerprint)
        # If no split can be played, asking for the lengths in train raises the error that says why.
        splits = playable_splits(case_set, task_name) or ["train"]
        lengths = {length for split in splits for length in case_lengths(case_set, split, task_name)}
        spec = task_spec(case_set.tasks[task_name], case_set.tools, lengths)
        add_dataset(spec, case_set.manifest)
        for split in splits:
            spec.splits.add(name=split, episodes=_evaluation_episodes(case_set, split))
        return spec

    def reset(self, key: EpisodeKey, seed: int) -> Played:
        case_set, case = self._open(key, seed)
        _, line, transition, _ = self._advance(case_set, key, case.channel, len(case.rows), None)
        return line, lambda: transition, None

    def step(self, key: EpisodeKey, seed: int, action: pb.Action | None, include_clip: bool) -> Played:
        case_set, case = self._open(key, seed)
        state, line, outlined, record = self._advance(case_set, key, case.channel, len(case.rows), move_of(action))
        transition = pb.Transition.FromString(outlined)
        add_values(case_set, case, state, transition.observation)
        if not state.ending:
            return line, transition.SerializeToString, None

        outcome = pb.Outcome(sample_id=_case_id(case_set, case), fake_segments=case.fake_segments)
        if include_clip:
            outcome.clip.update(clip_columns(describe_case(case_set, case) | {"id": outcome.sample_id}))
        trajectory = grader_pb2.Trajectory.FromString(record)
        trajectory.true_label = case.label
        trajectory.case.fake_segments.extend(case.fake_segments)
        if action is not None:
            verdict = trajectory.verdict
            verdict.label, verdict.confidence, verdict.reasoning = read_verdict(action)
            if action.HasField("segment"):
                verdict.segment = action.segment
        return line, transition.SerializeToString, (outcome, trajectory)

    def audio_keys(self, key: EpisodeKey, seed: int) -> list[AudioKey] | None:
        case_set, case = self._open(key, seed)
        state = CaseState.decode(key.history, tuple(case_set.tools), len(case.rows))
        keys = [AudioKey(SEGMENTS, case_set.segment(row)["id"], case.channel) for row in case.rows]
        return keys if state.ending else None

    def _open(self, key: EpisodeKey, seed: int) -> tuple[CaseSet, Case]:
        case_set = self.versions.open(key.fingerprint)
        return case_set, self._assemble(case_set, key.split, key.task_name, seed)

    def _encode_state(
        self, case_set: CaseSet, key: EpisodeKey, channel: str, segments: int, move: Move | None
    ) -> _EncodedState:
        """The state after a move, or that of a reset if there is none."""
        state = CaseState.decode(key.history, tuple(case_set.tools), segments)
        if move:
            state = state.after(move)
        transition = pb.Transition()
        outline(case_set, key.task_name, self._free_to_see(case_set, channel, segments), state, transition.observation)
        if move and not state.ending and key.reward_mode == SHAPED:
            tool, _ = state.measurements[-1]
            transition.reward = 0 - case_set.tools[tool].price  # Negating a price of 0 would give -0.0.
            transition.reward_parts.add(reason=PRICE_REASON, amount=transition.reward)
        record = _record(case_set, key, state).SerializeToString() if state.ending else b""
        return _EncodedState(state, encode_key(key, state.encode_history()), transition.SerializeToString(), record)


def _record(case_set: CaseSet, key: EpisodeKey, state: CaseState) -> grader_pb2.Trajectory:
    trajectory = new_trajectory(key, state.actions_taken)
    trajectory.case.segments = state.segments
    for tool, segment in state.measurements:
        trajectory.case.charges.add(tool=tool, segment=segment, price=case_set.tools[tool].price)
    return trajectory


def _case_id(case_set: CaseSet, case: Case) -> str:
    """A hash of the call's content. The salt is a digest of the segments' ids, so no row of the table is read."""
    return hashlib.sha256(case_set.salt + f"{case.channel} {case.rows}".encode()).hexdigest()[:16]


def _evaluation_episodes(case_set: CaseSet, split: str) -> int:
    """About one case for each segment of the split. More would mostly repeat the same segments."""
    voices = case_set.splits[split]
    return min(_MOST_EVALUATION_EPISODES, (voices.real.segments + voices.fake.segments) // 2 * 2)
