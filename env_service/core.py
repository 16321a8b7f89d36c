"""Hands each command to its game. Every transport runs this, and its results depend only on the dataset."""

import random
from collections.abc import Sequence
from contextlib import suppress

from env_service.batch_reply import BatchReply
from env_service.cases.game import CaseGame
from env_service.classic.description import describe_classic
from env_service.classic.game import ClassicGame
from env_service.dataset_store import DatasetStore
from env_service.game import Game, Played
from env_service.tokens import EpisodeKey, damaged_episode, decode_token, encode_token
from voiceenv.errors import DatasetError, RequestError, unknown
from voiceenv.games import render
from voiceenv.reward_modes import reward_mode
from voiceenv.rpc.wire import check_batch, check_rules_version, parse, reportable
from voiceenv.v1 import env_pb2 as pb

_DRAWN_SEED_BITS = 53  # JavaScript's numbers hold no larger integers exactly.
_entropy = random.SystemRandom()  # An ordinary generator would draw the same seeds in every forked worker.


class Environment:
    """The env service without its transport. It does what all games share: seeds, tokens, text and errors."""

    def __init__(self, datasets: DatasetStore) -> None:
        self.datasets = datasets
        self._games: tuple[Game, ...] = (ClassicGame(datasets), CaseGame(datasets.case_sets))

    def play(self, request: bytes) -> BatchReply:
        """Execute an encoded PlayRequest. The reply is complete once its trajectories, if it has any, are graded."""
        return self.execute(parse(pb.PlayRequest, request).commands)

    def execute(self, commands: Sequence[pb.Command]) -> BatchReply:
        check_batch(len(commands), "commands")
        reply = BatchReply()
        for command in commands[:]:
            try:
                if command.HasField("step"):
                    played = self._step(command.step)
                elif command.HasField("reset"):
                    played = self._reset(command.reset)
                else:
                    raise RequestError("a command must hold a reset or a step", field="command")
                reply.add_transition(played.transition, played.trajectory)
            except Exception as error:  # Whatever goes wrong with one command, the others get their results.
                reply.add_error(reportable(error))
        return reply

    def _reset(self, request: pb.ResetRequest) -> Played:
        task_name = request.task_name
        game = self._game_of(task_name, request.dataset_fingerprint)
        rules_version = game.rules_version(task_name)
        check_rules_version(request.rules_version, rules_version)
        fingerprint = request.dataset_fingerprint or game.versions.current()
        mode, split = reward_mode(request.reward_mode), request.split or "train"
        seed = request.seed if request.HasField("seed") else _entropy.getrandbits(_DRAWN_SEED_BITS)
        if seed < 0:
            raise RequestError(f"seed is {seed}; it must be an integer from 0 to 2^63-1", field="seed")

        key = EpisodeKey(rules_version, fingerprint, task_name, mode, "", split)
        played = game.reset(key, seed)
        setup = played.transition.setup
        setup.seed, setup.split, setup.reward_mode = seed, split, mode
        setup.dataset_fingerprint, setup.rules_version = fingerprint, rules_version
        return _with_token_and_text(played, key, seed, request.include_text)

    def _step(self, request: pb.StepRequest) -> Played:
        seed, key = decode_token(request.episode)
        if request.forfeit and request.HasField("action"):
            raise RequestError("a step has an action or a forfeit, not both", field="forfeit")
        try:
            game = self._game_of(key.task_name, key.fingerprint)
        except RequestError:
            raise damaged_episode() from None
        check_rules_version(key.rules_version, game.rules_version(key.task_name))
        played = game.step(key, seed, None if request.forfeit else request.action, request.include_clip)
        return _with_token_and_text(played, key, seed, request.include_text)

    def _game_of(self, task_name: str, fingerprint: str) -> Game:
        for game in self._games:
            if task_name in game.task_names(fingerprint):
                return game
        names = [name for game in self._games for name in game.task_names(fingerprint)]
        raise RequestError(unknown("task", task_name, names), field="task_name")

    def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        requested = request.dataset_fingerprint
        names_case_set = self.datasets.case_sets.has(requested)
        dataset = self.datasets.open(requested if requested and not names_case_set else self.datasets.current())
        description = describe_classic(dataset, request.include_distributions)
        if request.task_name:
            game = self._game_of(request.task_name, requested)
            description.task_specs.append(game.spec(request.task_name, requested or game.versions.current()))
            return description
        for game in self._games:
            for task_name in game.task_names(requested):
                with suppress(RequestError, DatasetError):  # A task that cannot be played is not offered.
                    fingerprint = requested if game.versions.has(requested) else game.versions.current()
                    description.task_specs.append(game.spec(task_name, fingerprint))
        return description


def _with_token_and_text(played: Played, before: EpisodeKey, seed: int, include_text: bool) -> Played:
    transition = played.transition
    transition.episode = encode_token(seed, before, played.history)
    if include_text:
        observation = transition.observation
        transition.text = render(observation)
        if observation.HasField("case"):
            transition.new_text = render(observation, only_new=True)
    return played
