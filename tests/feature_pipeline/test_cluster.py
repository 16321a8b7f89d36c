import json
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from feature_pipeline import cluster
from feature_pipeline.cache import recipe
from tests.feature_pipeline.builds import cached
from tests.feature_pipeline.voices import write_collection
from tests.processes import VOICEENV, eventually, run_voiceenv
from voiceenv.errors import SetupError


@pytest.fixture
def ray_cluster(monkeypatch):
    """The address of two real nodes, and the process that they run under."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # Short, for the sockets in it.
        settings = {"HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
        settings["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # Ray before 2.61 makes none by itself.
        for name, value in (settings | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}).items():  # The last means loopback.
            monkeypatch.setenv(name, value)
        words = [sys.executable, Path(__file__).with_name("ray_cluster.py")]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as nodes:
            address = next(line.strip() for line in nodes.stdout if line.startswith("127.0.0.1:"))
            yield address, psutil.Process(nodes.pid)


def busy_workers(nodes):
    """Ray's workers that have started a measuring process, by the node that they belong to."""
    found = {}
    for process in nodes.children(recursive=True):
        with suppress(psutil.Error):
            if "_run_on_node" in " ".join(process.cmdline()) and process.children():
                found[process.ppid()] = process
    return found


def test_two_nodes_give_the_local_fingerprint_though_a_worker_is_killed(ray_cluster, manifest, built, tmp_path):
    address, nodes = ray_cluster
    words = ["build", manifest, "--out", "out", "--cache", "cache", "--ray", address, "--json"]
    with subprocess.Popen([*VOICEENV, *words], cwd=tmp_path, stdout=subprocess.PIPE) as build:
        try:
            eventually(lambda: len(busy_workers(nodes)) == 2 or build.poll() is not None, 250)
            busy_workers(nodes).popitem()[1].kill()
            assert cached(tmp_path / "cache") < 24
            result = json.loads(build.communicate(timeout=250)[0])
        finally:
            build.kill()
    assert (result["fingerprint"], result["measured"]) == (built.fingerprint, 24)


def test_a_case_set_from_the_cluster_equals_a_local_one(ray_cluster, tmp_path):
    write_collection(tmp_path / "calls", 6, 1.2)
    (tmp_path / "detector.py").write_text("score = max")  # The nodes cannot import this, so it must run here.
    tools = [
        'ours = { python = "detector:score", price = 0.1 }',
        "neural.enabled = false",
        "voice_quality.enabled = false",
    ]
    (tmp_path / "tools.toml").write_text("\n".join(["[tools]", *tools]))
    words = ["build", "calls", "--out", "out", "--config", "tools.toml", "--hold-out", "none", "--json"]
    remote, local = (
        json.loads(run_voiceenv(*words, *options, cwd=tmp_path).stdout)
        for options in (["--cache", "first", "--ray", ray_cluster[0]], ["--cache", "second"])
    )
    assert remote["measured"] == local["measured"] == remote["cases"]["segments"] == 12
    assert remote["cases"]["fingerprint"] == local["cases"]["fingerprint"]


def test_a_node_with_other_libraries_refuses_the_work():
    with pytest.raises(SetupError, match=r"it has av [\d.]+, not 1\.0"):
        cluster._run_on_node(None, 1, recipe() | {"av": "1.0"})


def test_an_address_with_no_cluster_fails_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SetupError, match="cannot reach a Ray cluster"):
            cluster.RayWorkers(f"127.0.0.1:{closed.getsockname()[1]}", None, 1)
