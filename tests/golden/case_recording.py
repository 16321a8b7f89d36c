"""Records the case game on the fixture of case set format 1.

After a change that raises the game's rules version, run: python -m tests.golden.case_recording
"""

import shutil
import tempfile
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from tests.golden import recording
from tests.golden.recording import FORFEIT
from tests.plays import measure, verdict
from voiceenv.v1 import env_pb2

GOLDEN = recording.FIXTURES / "golden-cases.json.xz"
TASKS = ("whole_call", "spliced_call")

_TOOLS = ("voice_quality", "excitation", "neural")
_EVERY_MEASUREMENT = [measure(tool, segment) for segment in range(1, 9) for tool in _TOOLS]
SEQUENCES = {
    "immediate verdict": [verdict(0, 0.5, "")],
    "immediate verdict of fake": [verdict(1, 0.9, "")],
    "one reading": [measure("neural", 2), verdict(1, 0.7, "é 声") | {"segment": 2}],
    "one reading, then real": [measure("neural", 2), verdict(0, 0.7, "") | {"segment": 2}],
    "each tool": [*(measure(tool, 1) for tool in _TOOLS), verdict(0, 1.0, "All three lean real.")],
    "each segment": [*(measure("excitation", segment) for segment in (4, 3, 2, 1)), verdict() | {"segment": 4}],
    "every measurement": [*_EVERY_MEASUREMENT, verdict(1, 0.0, "")],
    "every measurement, backwards": [*reversed(_EVERY_MEASUREMENT), verdict(0, 0.8, "")],
    "forfeit at once": [FORFEIT],
    "forfeit later": [measure("voice_quality", 3), measure("neural", 3), FORFEIT],
    "refused actions": [
        measure("oracle", 1),
        measure("neural", 0),
        measure("neural", 9),
        measure("neural", 1),
        measure("neural", 1),
        {"action_type": "request_comparison"},
        verdict() | {"segment": 9},
        verdict(1, 1.5),
        verdict() | {"segment": 1},
        measure("neural", 2),
    ],
}
# Gymnasium numbers the measurements 0 to 23, and the verdicts 24 to 45.
GYMNASIUM_SEQUENCES = ([0, 9, 18, 42], [24], [16, 16, 7, 30])


def write_data(folder):
    for fixture in (recording.CLASSIC_DATA, recording.FIXTURES / "case-set-format-1"):
        shutil.copytree(fixture, folder, dirs_exist_ok=True)
    return folder


def record_task(stub, url, data, task):
    (spec,) = stub.Describe(env_pb2.DescribeRequest(task_name=task), timeout=60).task_specs
    return {
        "episodes": recording.record_episodes(stub, data, task, SEQUENCES),
        "gymnasium": recording.record_gymnasium(data, task, GYMNASIUM_SEQUENCES),
        "spec": MessageToDict(spec, preserving_proto_field_name=True),
        "/schema": recording.fetch(f"{url}/schema?task_name={task}"),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, recording.servers(data := write_data(Path(folder))) as served:
        recording.save(GOLDEN, {task: record_task(*served, data, task) for task in TASKS})
