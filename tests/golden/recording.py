"""Records everything that a caller can see of a game, for comparison with a golden file.

It uses the public API alone, so the same code runs against a released commit. To record the classic game again, copy
this file into a checkout of 78b7aaa and run there: python -m tests.golden.recording OUTPUT_FILE
The case game is recorded by case_recording.py.
"""

import json
import lzma
import sys
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import gymnasium
from google.protobuf.json_format import MessageToDict

from agent_client import VoiceAuthenticityEnv, register_gymnasium
from tests.processes import Service
from voiceenv import ACTION_TYPES, TASK_NAMES, ActionError
from voiceenv.v1 import env_pb2, env_pb2_grpc

FIXTURES = Path(__file__).parent.parent / "fixtures"
CLASSIC_DATA = FIXTURES / "dataset-format-1"
MODES = ("shaped", "skill")
FORFEIT = None

T, S, C, A = ({"action_type": name} for name in ACTION_TYPES[:4])


def _verdict(label, confidence, reasoning=""):
    return {"action_type": "final_classify", "label": label, "confidence": confidence, "reasoning": reasoning}


CLASSIC_SEQUENCES = {
    "standard": [
        T,
        S,
        C,
        A,
        _verdict(1, 0.75, "The jitter is low and the comparison is closer to fake, so it is fake."),
    ],
    "immediate verdict": [_verdict(0, 0.5)],
    "two features": [T, S, _verdict(0, 0.9, "The MFCCs look natural. This is a human voice.")],
    "comparison first": [C, T, A, _verdict(1, 0.6, "Although the shimmer is human-like, it is synthetic.")],
    "analysis first": [A, S, A, _verdict(0, 1.0, "It is fake.")],
    "repeats": [T, T, T, S, S, _verdict(1, 1.0, "The comparison says that it is generated.")],
    "stale analysis": [T, A, S, T, C, _verdict(0, 0.0, "Not synthetic, given the HNR.")],
    "second analysis": [S, A, C, A, A, _verdict(1, 0.55, "é 声")],
    "out of steps": [T, S, C, A, C, T],
    "forfeit at once": [FORFEIT],
    "forfeit later": [S, C, FORFEIT],
    "refused actions": [
        {"action_type": "request_pitch"},
        C,
        _verdict(2, 0.5),
        C,
        _verdict(1, 1.5),
        _verdict(1, 0.8),
        T,
    ],
}
# Gymnasium numbers the four requests 0 to 3, and the verdicts 4 to 25.
GYMNASIUM_SEQUENCES = ([0, 1, 2, 3, 22], [25, 2, 2, 4], [3, 1, 0, 3, 1, 2])


@contextmanager
def servers(data):
    """Yields a stub of an env service on `data`, and the URL of a gateway to it."""
    with ExitStack() as stack:

        def start(*arguments):
            service = Service(*arguments)
            stack.callback(service.stop)
            return service

        env = start("env", "--data", data, "--grader", start("grader").address).ready()
        gateway = start("gateway", "--target", env.address)
        channel = stack.enter_context(grpc.insecure_channel(env.address))
        yield env_pb2_grpc.EnvServiceStub(channel), f"http://{gateway.address}"


def _as_dict(message):
    return MessageToDict(message, preserving_proto_field_name=True)


def _transitions(stub, task, mode, seed, actions):
    """What the generated stubs receive. A refused action is recorded by its reason and field."""

    def send(**command):
        (reply,) = stub.Play(iter([env_pb2.PlayRequest(commands=[command])]), timeout=60)
        return reply.results[0]

    reset = {"task_name": task, "seed": seed, "reward_mode": mode, "include_text": True}
    transition = send(reset=reset).transition
    records = [_as_dict(transition)]
    for action in actions:
        choice = {"forfeit": True} if action is FORFEIT else {"action": action}
        result = send(step={"episode": transition.episode, "include_text": True, "include_clip": True, **choice})
        if result.HasField("error"):
            records.append({"reason": result.error.reason, "field": result.error.field})
        else:
            transition = result.transition
            records.append(_as_dict(transition))
    return records


def _python_steps(data, task, mode, seed, actions):
    """What the Python client returns."""
    with VoiceAuthenticityEnv(task, data=data, reward=mode) as env:
        observation = env.reset(seed=seed)
        records = [{"observation": observation.to_dict(), "text": observation.to_text()}]
        for action in actions:
            try:
                observation, reward, done, info = env.forfeit() if action is FORFEIT else env.step(action)
            except ActionError as error:
                records.append({"reason": error.reason, "field": error.field})
                continue
            shown = {"observation": observation.to_dict(), "text": observation.to_text()}
            records.append(shown | {"reward": reward, "done": done, "info": info, "state": env.state()})
    return records


def record_episodes(stub, data, task, sequences):
    return {
        f"{mode}, {name}": {
            "transitions": _transitions(stub, task, mode, seed, actions),
            "python": _python_steps(data, task, mode, seed, actions),
        }
        for mode in MODES
        for seed, (name, actions) in enumerate(sequences.items())
    }


def record_gymnasium(data, task, sequences):
    def listed(vector, info):
        return {"vector": vector.tolist(), "info": info | {"action_mask": info["action_mask"].tolist()}}

    register_gymnasium()
    records = {}
    for mode in MODES:
        with gymnasium.make(f"voiceenv/{task}-v0", data=data, reward=mode) as env:
            for seed, numbers in enumerate(sequences):
                steps = records[f"{mode}, {numbers}"] = [listed(*env.reset(seed=seed))]
                for number in numbers:
                    vector, reward, terminated, truncated, info = env.step(number)
                    steps.append(listed(vector, info) | {"reward": reward, "ended": [terminated, truncated]})
                    if terminated or truncated:
                        break
    return records


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
        return json.load(response)


def record_classic_task(stub, task):
    return {
        "episodes": record_episodes(stub, CLASSIC_DATA, task, CLASSIC_SEQUENCES),
        "gymnasium": record_gymnasium(CLASSIC_DATA, task, GYMNASIUM_SEQUENCES),
    }


def record_classic_descriptions(stub, url):
    return {
        "Describe": _as_dict(stub.Describe(env_pb2.DescribeRequest(include_distributions=True), timeout=60)),
        "/describe": fetch(f"{url}/describe"),
        "/schema": fetch(f"{url}/schema"),
    }


def save(path, recording):
    path.write_bytes(lzma.compress(json.dumps(recording, indent=1).encode()))


def load(path):
    return json.loads(lzma.decompress(path.read_bytes()))


if __name__ == "__main__":
    with servers(CLASSIC_DATA) as (stub, url):
        tasks = {task: record_classic_task(stub, task) for task in TASK_NAMES}
        save(Path(sys.argv[1]), {"tasks": tasks, **record_classic_descriptions(stub, url)})
