"""Runs services as child processes that stop when this process does, even if it is killed."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from voiceenv.errors import SetupError

LIFELINE = "_VOICEENV_LIFELINE"  # Tells a child to stop when its standard input closes.


class Stack:
    """A context manager that starts services as child processes, and stops them in reverse order on exit."""

    def __init__(self) -> None:
        self._children: dict[str, subprocess.Popen[str]] = {}

    def start(self, service: str, *arguments: object) -> str:
        """Run `voiceenv serve SERVICE ...`, and return its address once it listens."""
        self.launch(service, *arguments)
        return self.address(service)

    def launch(self, service: str, *arguments: object) -> None:
        """Run `voiceenv serve SERVICE ...` without waiting for it."""
        # TLS is only for services that are run one by one. The variables are empty so that `.env` cannot set them.
        unset = dict.fromkeys(("VOICEENV_TLS_CERT", "VOICEENV_TLS_KEY", "VOICEENV_GRADER_TOKEN"), "")
        self._children[service] = subprocess.Popen(
            [sys.executable, "-m", "voiceenv_cli", "serve", service, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **unset, LIFELINE: "1", "PYTHONSAFEPATH": "1"},
            start_new_session=True,  # Ctrl-C reaches this process alone, which stops them in order.
        )

    def address(self, service: str) -> str:
        """Wait until a launched service listens, and return its address. Call this once for each launch."""
        child = self._children[service]
        assert child.stdout
        line = child.stdout.readline().strip()
        if " listening on " not in line:  # With LIFELINE set, a child prints its error on standard output.
            raise SetupError(f"the {service} service did not start: {line or f'exit status {child.wait()}'}")
        return line.split()[-1]

    def wait(self) -> None:
        """Block until a service dies, which is an error."""
        while True:
            for service, child in self._children.items():
                if child.poll() is not None:
                    raise SetupError(f"the {service} service stopped with exit status {child.returncode}")
            time.sleep(0.2)

    def __enter__(self) -> "Stack":
        self._on_term = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for child in reversed(self._children.values()):  # A service stops before those that it calls.
                child.terminate()
                with suppress(subprocess.TimeoutExpired):  # A child that does not stop is killed below.
                    child.communicate(timeout=10)
        finally:
            for child in self._children.values():
                child.kill()
            signal.signal(signal.SIGTERM, self._on_term)


@contextmanager
def local_services(data: Path | None) -> Iterator[str]:
    """Runs the env service and the grader on free loopback ports, and yields the env service's address."""
    from voiceenv.dataset.reading import open_dataset

    open_dataset(data)  # The env service would wait for an empty folder to be filled.
    quiet = ("--workers", 1, "--log-level", "error")
    env_flags = (*quiet, "--port", 0, *(("--data", data) if data else ()))
    with Stack() as stack:
        # Choosing the grader's port here lets both services load their libraries at the same time.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        stack.launch("grader", *quiet, "--port", port)
        stack.launch("env", *env_flags, "--grader", f"127.0.0.1:{port}")
        try:
            stack.address("grader")
        except SetupError:
            pass  # Another program may have taken the port. Any other cause is reported by the second attempt.
        else:
            yield stack.address("env")
            return
    with Stack() as stack:
        grader = stack.start("grader", *quiet, "--port", 0)
        yield stack.start("env", *env_flags, "--grader", grader)
