"""Runs containers' commands as processes: hosts become loopback, ports free ones, and volumes temporary folders."""

import json
import re
from dataclasses import dataclass
from urllib.request import ProxyHandler, Request, build_opener

from agent_client import VoiceAuthenticityEnv
from tests.deploy.programs import ROOT, run
from tests.detect_service.calls import CALL
from tests.plays import STANDARD, act, play, verdict
from tests.processes import Service

IMAGE_FILES = {"/opt/voiceenv/fill_volume.py": ROOT / "deploy/fill_volume.py"}


@dataclass
class Container:
    host: str  # Its name on the network.
    command: list[str]
    environment: dict[str, str]
    mounts: dict[str, str]  # Path -> volume.

    def flag(self, name):
        return self.command[self.command.index(name) + 1]


class Network:
    """A name, port or path that the container would not have fails the test."""

    def __init__(self, folder):
        self.folder, self.services, self._addresses = folder, {}, {}

    def volume(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def address(self, host, port):
        return self._addresses[host, int(port)]

    def run(self, container, command=None):
        """A job, or another command inside a running container."""
        words, environment = self._translated(container, command or container.command)
        return run(*words, env=environment, cwd=self.volume(f"{container.host}-home"))

    def start(self, container):
        words, environment = self._translated(container, container.command)
        assert words[:2] == ["voiceenv", "serve"]
        assert container.flag("--host") == "0.0.0.0", "no other container could reach it"
        flags = dict(zip(words[3::2], words[4::2], strict=True)) | {"--host": "127.0.0.1"}
        flags |= {name: "0" for name in flags if name.endswith("-port")}
        service = Service(words[2], *(word for flag in flags.items() for word in flag), env=environment)
        self.services[container.host] = service
        self._addresses[container.host, int(container.flag("--port"))] = service.address

    def stop(self):
        for service in self.services.values():
            service.stop()

    def _translated(self, container, command):
        def translate(word):
            if word.startswith("/"):
                return str(IMAGE_FILES.get(word) or self.volume(container.mounts[word]))
            return re.sub(
                r"([\w.-]+):(\d+)", lambda at: self.address(at[1].replace("127.0.0.1", container.host), at[2]), word
            )

        environment = {name: translate(value) for name, value in container.environment.items()}
        return [*map(translate, command)], environment


def episode(**where):
    """The rewards and the clip of one whole episode."""
    env = VoiceAuthenticityEnv("streaming_detection", **where)
    env.reset(seed=7)
    results = play(env, [*map(act, STANDARD), verdict()])
    env.close()
    return [reward for _, reward, _, _ in results], results[-1][3]["sample_id"]


def fetch(address, path):
    with build_opener(ProxyHandler({})).open(Request(f"http://{address}{path}"), timeout=30) as reply:
        return reply.read().decode()


def judged_segments(gateway, token):
    """The segments that a gateway's detector finds in a short call."""
    request = Request(f"http://{gateway}/detect", CALL, {"Authorization": f"Bearer {token}"})
    with build_opener(ProxyHandler({})).open(request, timeout=200) as reply:
        return json.load(reply)["results"][0]["segments"]


def dockerfile_command(stage):
    text = (ROOT / "deploy/Dockerfile").read_text().split(f" AS {stage}\n")[1]
    return json.loads(re.search(r"^CMD (.*)", text, re.MULTILINE)[1])
