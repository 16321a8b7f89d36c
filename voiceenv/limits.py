"""The limits that every game shares, which servers enforce and clients respect, and the default ports."""

MAX_SEED = 2**63 - 1
MAX_COMMANDS = 1024  # The most commands, or trajectories, in one message.
MAX_REASONING_BYTES = 16 * 1024
MAX_MESSAGE_BYTES = 4 * 1024 * 1024

ENV_PORT = 50051
GRADER_PORT = 50052
GATEWAY_PORT = 7860
