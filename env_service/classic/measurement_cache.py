"""Measures together the clips that a batch of commands needs, which takes NumPy far less time than one by one."""

from collections import OrderedDict
from contextlib import suppress

from env_service.classic.evidence import ConditionTable, Measurement, Noise

MeasurementKey = tuple[ConditionTable, int, Noise | None]  # The table, the clip and any noise.


class MeasurementCache(OrderedDict[MeasurementKey, Measurement]):
    """The latest measurements. Looking up a missing one also measures all that were announced for the same table."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size
        self._announced: dict[tuple[ConditionTable, bool], set[MeasurementKey]] = {}

    def announce(self, key: MeasurementKey) -> None:
        """Say that a missing key will soon be looked up."""
        table, _, noise = key
        self._announced.setdefault((table, noise is None), set()).add(key)

    def cache_clear(self) -> None:
        self.clear()
        self._announced.clear()

    def __missing__(self, key: MeasurementKey) -> Measurement:
        table, _, noise = key
        if others := self._announced.pop((table, noise is None), set()) - {key}:
            with suppress(Exception):  # A damaged row must fail only the command that needs it, so try this one alone.
                return self._measure(table, [key, *others])[0]
        return self._measure(table, [key])[0]

    def _measure(self, table: ConditionTable, keys: list[MeasurementKey]) -> list[Measurement]:
        measurements = table.measure([clip for _, clip, _ in keys], [noise for _, _, noise in keys if noise])
        self.update(zip(keys, measurements, strict=True))
        while len(self) > self._size:
            self.popitem(last=False)
        return measurements
