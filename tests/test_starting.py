"""The suite gives the processes that it starts the same signals and output, however it was started itself."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

STOPPING = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGALRM)


@pytest.mark.parametrize("number", STOPPING)
def test_a_signal_ends_a_process_that_a_test_started(number, tmp_path):
    with subprocess.Popen(["sleep", "30"], cwd=tmp_path) as process:
        process.send_signal(number)
    assert process.returncode == -number


def test_the_same_holds_with_no_terminal_and_with_signals_ignored_and_blocked():
    def detach():
        for number in (*STOPPING, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
        os.close(0)

    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "a_signal_ends"]
    done = subprocess.run(
        words, cwd=Path(__file__).parents[1], capture_output=True, text=True, preexec_fn=detach, start_new_session=True
    )
    assert "4 passed" in done.stdout, done.stdout + done.stderr
