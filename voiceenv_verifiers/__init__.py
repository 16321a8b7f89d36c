"""The plugin for verifiers, which finds it by the name of a top-level package: `vf-eval voiceenv-verifiers`."""

from voiceenv.errors import import_extra

import_extra("verifiers.v1", "verifiers")

from voiceenv_verifiers.env import VoiceEnv  # noqa: E402
from voiceenv_verifiers.harness import ChatHarness  # noqa: E402
from voiceenv_verifiers.taskset import VoiceTaskset  # noqa: E402

__all__ = ["ChatHarness", "VoiceEnv", "VoiceTaskset"]
