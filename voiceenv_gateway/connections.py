"""Ends HTTP connections that stall. uvicorn waits for ever on one that never finishes its request."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from voiceenv_gateway.limits import REQUEST_SECONDS


class TimedConnection(H11Protocol):
    """Dropped if it is on the same request, or still on none, at two looks in a row."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def _look_later(self) -> None:
        self._next_look = self.loop.call_later(REQUEST_SECONDS, self._look, self.cycle)

    def _look(self, earlier_request: object) -> None:
        if self not in self.connections:
            return  # It became a WebSocket, which has its own expiry.
        if self.cycle is earlier_request:
            self.transport.abort()
        else:
            self._look_later()
