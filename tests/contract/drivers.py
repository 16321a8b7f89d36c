"""Each way of playing, behind one interface.

A driver plays one episode at a time. `reset(task, seed, split, reward)` returns the observation as a dict, and
`step(action)` and `forfeit()` return (observation, reward, done, info). A refusal is raised as a VoiceEnvError.
"""

import asyncio
import queue

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from agent_client import AsyncClient, VoiceAuthenticityEnv
from voiceenv import Observation
from voiceenv.errors import REASONS
from voiceenv.games import step_info
from voiceenv.rpc.wire import error_from_wire
from voiceenv.v1 import env_pb2, env_pb2_grpc, error_pb2


def _as_dict(result):
    return result[0].to_dict(), *result[1:]


class Blocking:
    def __init__(self, **where):
        self.where, self.env = where, None

    def reset(self, task, seed, split="train", reward="shaped"):
        self.close()
        self.env = VoiceAuthenticityEnv(task, split=split, reward=reward, **self.where)
        return self.env.reset(seed=seed).to_dict()

    def step(self, action):
        return _as_dict(self.env.step(action))

    def forfeit(self):
        return _as_dict(self.env.forfeit())

    def close(self):
        if self.env:
            self.env.close()


class Async:
    def __init__(self, target):
        self.loop, self.client = asyncio.new_event_loop(), AsyncClient(target)

    def reset(self, task, seed, split="train", reward="shaped"):
        self.episode = self.loop.run_until_complete(self.client.reset(task, seed=seed, split=split, reward=reward))
        return self.episode.observation.to_dict()

    def step(self, action):
        return _as_dict(self.loop.run_until_complete(self.episode.step(action)))

    def forfeit(self):
        return _as_dict(self.loop.run_until_complete(self.episode.forfeit()))

    def close(self):
        self.loop.run_until_complete(self.client.close())
        self.loop.run_until_complete(asyncio.sleep(0.05))  # gRPC's own tasks finish.
        self.loop.close()


class Unary:
    """The generated stubs, with none of our client's checks."""

    def __init__(self, target):
        self.channel = grpc.insecure_channel(target)
        self.stub = env_pb2_grpc.EnvServiceStub(self.channel)

    def reset(self, task, seed, split="train", reward="shaped"):
        reset = {"task_name": task, "seed": seed, "split": split, "reward_mode": reward}
        return self.take(env_pb2.Command(reset=reset))[0]

    def step(self, action):
        return self.take(env_pb2.Command(step={"episode": self.episode, "action": action}))

    def forfeit(self):
        return self.take(env_pb2.Command(step={"episode": self.episode, "forfeit": True}))

    def take(self, command):
        transition = self.send(command)
        self.episode = transition.episode
        return Observation(transition.observation).to_dict(), transition.reward, transition.done, step_info(transition)

    def send(self, command):
        try:
            if command.HasField("reset"):
                return self.stub.Reset(command.reset, timeout=30).transition
            return self.stub.Step(command.step, timeout=30).transition
        except grpc.RpcError as failure:
            info = error_details_pb2.ErrorInfo()
            assert rpc_status.from_call(failure).details[0].Unpack(info)
            assert failure.code().name == REASONS[info.reason][1]
            error = error_pb2.Error(reason=info.reason, message=failure.details(), field=info.metadata["field"])
            raise error_from_wire(error) from None

    def close(self):
        self.channel.close()


class Play(Unary):
    """One long stream. Each command travels between a bad one and a good one."""

    def __init__(self, target):
        super().__init__(target)
        self.outbox = queue.Queue()
        self.replies = self.stub.Play(iter(self.outbox.get, None), timeout=300)

    def send(self, command):
        other = env_pb2.Command(reset={"task_name": "streaming_detection"})
        self.outbox.put(env_pb2.PlayRequest(commands=[env_pb2.Command(), command, other]))
        bad, result, good = next(self.replies).results
        assert bad.HasField("error") and good.HasField("transition")
        if result.HasField("error"):
            raise error_from_wire(result.error)
        return result.transition

    def close(self):
        self.outbox.put(None)
        super().close()
