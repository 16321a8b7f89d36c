"""What the gateway bounds, beyond the limits of the env service."""

MAX_JSON_BYTES = 256 << 10  # A body or a WebSocket message. The longest reasoning, all in escapes, takes 96 KiB.
MAX_HELD_BYTES = 128 << 20  # The bodies of all open requests together.

MAX_SESSIONS = 2048  # By default; WebSocket and MCP together.
SESSION_SECONDS = 1800  # By default; of silence.
MAX_HTTP_CONNECTIONS = 2048  # Besides those of sessions.
REQUEST_SECONDS = 30  # To send a request and read its reply.

RETRY_SECONDS = 5  # For which a command is sent again while a service is away. Less than a drain may take.
