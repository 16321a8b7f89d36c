"""Prometheus metrics. Workers count in shared memory, each in its own row, so any of them can report the whole."""

import asyncio
import mmap
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from voiceenv.errors import REASONS

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)

_COUNTERS = {
    "items_total": "Commands or trajectories received.",
    "episodes_total": "Episodes graded.",
}
_GAUGES = {
    "open_calls": "Calls under way, idle streams included.",
    "held_bytes": "What those calls hold, as counted against the overload limit.",
    "ready_workers": "Workers that report SERVING.",
    "cpu_seconds": "CPU time of the running workers.",
}


class Metrics:
    def __init__(self, service: str, methods: Sequence[str], workers: int) -> None:
        self._service, self._methods = service, methods
        names = [*_COUNTERS, *_GAUGES, *REASONS]
        for method in methods:  # Its total time, then its buckets.
            names += [method, *(f"{method} {bucket}" for bucket in range(len(BUCKETS) + 1))]
        self._place = {name: place for place, name in enumerate(names)}
        table = memoryview(mmap.mmap(-1, 8 * len(names) * workers)).cast("d")
        self._rows = [table[worker * len(names) : (worker + 1) * len(names)] for worker in range(workers)]
        self._row = self._rows[0]

    def count_as(self, worker: int) -> None:
        self._row = self._rows[worker]

    def add(self, name: str, amount: float = 1) -> None:
        self._row[self._place[name]] += amount

    def set(self, name: str, value: float) -> None:
        self._row[self._place[name]] = value

    def refused(self, reason: str) -> None:
        self.add(reason if reason in REASONS else "INTERNAL")

    def answered(self, method: str, seconds: float) -> None:
        place = self._place[method]
        self._row[place] += seconds
        self._row[place + 1 + bisect_left(BUCKETS, seconds)] += 1

    def exposition(self) -> str:
        totals = [sum(column) for column in zip(*self._rows, strict=True)]
        lines = []

        def family(name: str, kind: str, meaning: str) -> None:
            lines.extend([f"# HELP voiceenv_{name} {meaning}", f"# TYPE voiceenv_{name} {kind}"])

        def sample(name: str, value: float, **labels: object) -> None:
            pairs = ",".join(f'{key}="{label}"' for key, label in {"service": self._service, **labels}.items())
            lines.append(f"voiceenv_{name}{{{pairs}}} {value}")

        for kind, meanings in (("counter", _COUNTERS), ("gauge", _GAUGES)):
            for name, meaning in meanings.items():
                family(name, kind, meaning)
                sample(name, totals[self._place[name]])
        family("errors_total", "counter", "Refused calls and commands.")
        for reason in REASONS:
            sample("errors_total", totals[self._place[reason]], reason=reason)
        family("message_seconds", "histogram", "Time from reading a message to having its reply.")
        for method in self._methods:
            place = self._place[method]
            counts = list(accumulate(totals[place + 1 : place + 2 + len(BUCKETS)]))
            for bound, count in zip((*BUCKETS, "+Inf"), counts, strict=True):
                sample("message_seconds_bucket", count, method=method, le=bound)
            sample("message_seconds_sum", totals[place], method=method)
            sample("message_seconds_count", counts[-1], method=method)
        return "\n".join(lines) + "\n"

    async def answer_scrape(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
            found = head.startswith((b"GET /metrics ", b"GET /metrics?"))
            status, body = (b"200 OK", self.exposition().encode()) if found else (b"404 Not Found", b"Try /metrics\n")
            headers = b"Content-Type: text/plain; version=0.0.4\r\nConnection: close\r\nContent-Length: %d" % len(body)
            writer.write(b"HTTP/1.1 %b\r\n%b\r\n\r\n%b" % (status, headers, body))
        except (asyncio.TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError):
            pass  # Not HTTP, or gone.
        finally:
            writer.close()
