"""Batches what many coroutines want to send into few messages."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, Protocol, TypeVar

from voiceenv.errors import SetupError
from voiceenv.limits import MAX_MESSAGE_BYTES

# Several medium-sized messages in flight let the client, the env service and the grader all work at once.
ENTRIES_PER_MESSAGE = 256
MESSAGES_IN_FLIGHT = 4


class Item(Protocol):
    """Entries of a repeated field that travel together, and the future of whoever waits for them."""

    data: bytes
    count: int
    future: "asyncio.Future[Any]"


T = TypeVar("T", bound=Item)


def extra_timeout(size: int) -> int:
    """The extra seconds of deadline for `size` bytes. Larger batches get longer, because reasoning is slow to grade."""
    return size >> 17


class MicroBatcher(Generic[T]):
    """A batcher with no timer: items that are queued while requests are in flight are sent in the next batch."""

    def __init__(self, send: Callable[[bytes, list[T]], Awaitable[None]]) -> None:
        """`send` delivers a message and resolves its items' futures. If it raises, they all get the error."""
        self._send = send
        self._queue: deque[T] = deque()
        self._in_flight: dict[asyncio.Future[None], tuple[int, list[T]]] = {}
        self._flush_due = self._closed = False

    @property
    def bytes_in_flight(self) -> int:
        return sum([size for size, _ in self._in_flight.values()])

    def add(self, item: T) -> None:
        if self._closed:
            return _fail([item], closed_error())
        self._queue.append(item)
        if not self._flush_due:  # Every coroutine that is ready runs before the flush does.
            self._flush_due = True
            item.future.get_loop().call_soon(self._flush)

    async def close(self) -> None:
        self._closed = True
        _fail(list(self._queue), closed_error())
        self._queue.clear()
        for sender in self._in_flight:
            sender.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    def _flush(self) -> None:
        self._flush_due = False
        while len(self._in_flight) < MESSAGES_IN_FLIGHT and (items := self._take()):
            message = b"".join([item.data for item in items])
            sender = asyncio.ensure_future(self._send(message, items))
            self._in_flight[sender] = len(message), items
            sender.add_done_callback(self._sent)

    def _take(self) -> list[T]:
        items: list[T] = []
        queue, count, size = self._queue, 0, 0
        while queue:
            item = queue.popleft()
            if item.future.done():
                continue  # Nobody waits for it any more.
            count, size = count + item.count, size + len(item.data)
            if items and (count > ENTRIES_PER_MESSAGE or size > MAX_MESSAGE_BYTES):
                queue.appendleft(item)
                break
            items.append(item)
        return items

    def _sent(self, sender: "asyncio.Future[None]") -> None:
        _, items = self._in_flight.pop(sender)
        if error := closed_error() if sender.cancelled() else sender.exception():
            _fail(items, error)
        self._flush()


def closed_error() -> SetupError:
    return SetupError("the client is closed")


def _fail(items: list[T], error: BaseException) -> None:
    for item in items:
        if not item.future.done():
            item.future.set_exception(error)
