"""Commands in, results out: a pure function of the dataset, the episode and the action. Every transport runs this."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from env_service.batch_reply import BatchReply
from env_service.classic.description import describe
from env_service.classic.episodes import SEED_BYTES, EpisodeState, damaged_episode, decode_course
from env_service.classic.evidence import UNREAD, Instruments, Reading
from env_service.classic.positions import Position
from env_service.dataset_store import DatasetStore
from voiceenv.classic.actions import read_verdict
from voiceenv.classic.rewards import reward_mode
from voiceenv.classic.tasks import task_named
from voiceenv.errors import RequestError, VoiceEnvError
from voiceenv.limits import MAX_SEED
from voiceenv.rpc.wire import check_batch, check_rules_version, parse
from voiceenv.v1 import env_pb2 as pb

_POSITIONS = 8192  # About 1.5 kB each. One task and mode has some 8,000, of which a trained policy visits few.
_READINGS = 2048  # About 2.5 kB each. They spare the later steps of an episode the work of its first.
_DRAWN_SEED_BITS = 53  # JavaScript's numbers hold no more.
_entropy = random.SystemRandom()  # Forked workers must not draw alike.

# A command, understood: its place in the batch, where it leads, the seed, the clip, the request, and any verdict.
Move = tuple[int, Position, int, int, Any, tuple[int, float, str] | None]


class Environment:
    def __init__(self, library: DatasetStore) -> None:
        self.library = library
        self._start = lru_cache(256)(self._first_position)
        self._advance = lru_cache(_POSITIONS)(self._next_position)
        self._readings: dict[tuple[Any, ...], Reading] = {}

    def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        version = self.library.version(request.dataset_fingerprint or self.library.current())
        return describe(version.dataset, request.include_distributions)

    def play(self, request: bytes) -> BatchReply:
        """Carry out a PlayRequest. The turn is complete once its trajectories, if it has any, are graded."""
        return self.carry_out(parse(pb.PlayRequest, request).commands)

    def carry_out(self, commands: Sequence[pb.Command]) -> BatchReply:
        check_batch(len(commands), "commands")
        turn = BatchReply(len(commands))
        moves = self._understand(commands[:], turn)
        for move, readings in zip(moves, self._read(moves), strict=True):
            turn.answer(move, readings)
        return turn

    def _understand(self, commands: Sequence[pb.Command], turn: BatchReply) -> list[Move]:
        moves: list[Move] = []
        advance, current = self._advance, ""
        request: Any
        for index, command in enumerate(commands):
            verdict = None
            try:
                request = command.step
                if episode := request.episode:
                    action = request.action
                    action_type = action.action_type
                    if request.forfeit:
                        if request.HasField("action"):
                            raise RequestError("a step has an action or a forfeit, not both", field="forfeit")
                        action_type = None
                    position = advance(episode[SEED_BYTES:], action_type)
                    seed = int.from_bytes(episode[:SEED_BYTES], "little")
                    if seed > MAX_SEED:
                        raise damaged_episode()
                    if position.classified:
                        verdict = read_verdict(action)
                elif command.HasField("reset"):
                    request = command.reset
                    fingerprint = request.dataset_fingerprint or current or (current := self.library.current())
                    position = self._start(
                        fingerprint, request.task_name, request.reward_mode, request.split, request.rules_version
                    )
                    seed = request.seed
                    if seed < 0:
                        raise RequestError(f"seed is {seed}; it must be an integer from 0 to 2^63-1", field="seed")
                    if not seed and not request.HasField("seed"):
                        seed = _entropy.getrandbits(_DRAWN_SEED_BITS)
                elif command.HasField("step"):
                    raise damaged_episode()
                else:
                    raise RequestError("a command must hold a reset or a step", field="command")
            except VoiceEnvError as error:
                turn.refuse(index, error)
            else:
                order = position.order
                moves.append((index, position, seed, order[seed % len(order)], request, verdict))
        return moves

    def _read(self, moves: Sequence[Move]) -> list[list[Reading]]:
        """For each move, UNREAD and then a reading for each of its looks. New ones are taken all at once."""
        known = self._readings
        if len(known) > _READINGS:
            known.clear()
        wanted: dict[tuple[Instruments, bool], dict[tuple[Any, ...], list[tuple[list[Reading], int]]]] = {}
        found = []
        for _, position, seed, clip, _, _ in moves:
            readings = [UNREAD]
            for step, level in position.looks:
                key = (position.instruments, clip, seed, step, level) if level else (position.instruments, clip)
                # One that no other episode is likely to want makes room, in memory that is still in the CPU's cache.
                spent = position.done and (level or len(position.order) > _READINGS)
                reading = known.pop(key, UNREAD) if spent else known.get(key, UNREAD)
                if reading is UNREAD:
                    keys = wanted.setdefault((position.instruments, level > 0), {})
                    keys.setdefault(key, []).append((readings, len(readings)))
                readings.append(reading)
            found.append(readings)
        for (instruments, noisy), keys in wanted.items():
            taken = instruments.read([key[1] for key in keys], [key[2:] for key in keys] if noisy else ())
            known.update(zip(keys, taken, strict=True))
            for places, reading in zip(keys.values(), taken, strict=True):
                for readings, place in places:
                    readings[place] = reading
        return found

    def _first_position(self, fingerprint: str, task_name: str, mode: str, split: str, rules_version: int) -> Position:
        check_rules_version(rules_version)
        course = EpisodeState(fingerprint, task_named(task_name), reward_mode(mode), split or "train")
        return Position(course, self.library.version(fingerprint))

    def _next_position(self, encoded: bytes, action_type: str | None) -> Position:
        course = decode_course(encoded)
        return Position(course.after(action_type), self.library.version(course.fingerprint))
