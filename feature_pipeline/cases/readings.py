"""Fits every tool in every channel, and with that turns the measured values into readings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feature_pipeline.cases.fitting import fit_domain, fit_tool
from feature_pipeline.cases.measuring import SegmentMeasurer
from feature_pipeline.cases.segment_table import SegmentTable
from feature_pipeline.recording import Skip
from feature_pipeline.tools.column import column_value
from feature_pipeline.tools.definition import ToolDefinition
from voiceenv.cases.fitting import fit_posterior_to_table
from voiceenv.cases.tasks import CHANNELS, MAX_READING
from voiceenv.errors import DatasetError, quoted

_EMPTY_CELL = Skip("empty cell", "its cell in the manifest is empty")


@dataclass(frozen=True)
class FittedReadings:
    """What fitting gives: the readings, the fits that `detect` needs, and why some readings are unavailable."""

    readings: NDArray[np.float64]  # (segments, channels, tools), rounded as agents see them, NaN where unavailable
    fits: dict[str, Any]
    failures: dict[str, dict[str, Any]]  # tool -> cause -> `count`, and one example's `file` and `detail`


def fit_readings(table: SegmentTable, tools: Sequence[ToolDefinition], measurer: SegmentMeasurer) -> FittedReadings:
    train = table.splits == "train"
    digests = {name: [segment.info.digests[n] for segment in table.segments] for n, name in enumerate(CHANNELS)}
    readings = np.empty((len(table.segments), len(CHANNELS), len(tools)))
    tool_fits: dict[str, dict[str, Any]] = {tool.name: {} for tool in tools}
    failures = {}
    for column, tool in enumerate(tools):
        reasons: list[tuple[int, Skip]] = []
        for number, channel in enumerate(CHANNELS):
            values, missing = _column(tool, table) if tool.kind == "column" else measurer.values(tool, digests[channel])
            fit, readings[:, number, column] = fit_tool(values, table.labels, table.groups, table.generators, train)
            tool_fits[tool.name][channel] = fit.to_json()
            reasons += missing.items()
        if np.isnan(readings[train, :, column]).all():
            row, why = next(item for item in reasons if train[item[0]])
            name = quoted(table.segments[row].clip.recording.name, 120)
            raise DatasetError(f"tool {tool.name} gave no value for any segment of train. On {name}, {why.detail}")
        failures[tool.name] = _by_cause(reasons, table)
    readings = readings.clip(-MAX_READING, MAX_READING).round(1)
    acoustics = {channel: measurer.values(measurer.acoustics, digests[channel])[0] for channel in CHANNELS}
    fits = {
        "tools": tool_fits,
        "domain": fit_domain(acoustics, table.groups, train, table.labels).to_json(),
        "posterior": _fit_posteriors(table, readings),
    }
    return FittedReadings(readings, fits, failures)


def _column(tool: ToolDefinition, table: SegmentTable) -> tuple[NDArray[np.float32], dict[int, Skip]]:
    values = np.array([column_value(tool, segment.clip.recording) for segment in table.segments], np.float32)
    return values, dict.fromkeys(np.flatnonzero(np.isnan(values)).tolist(), _EMPTY_CELL)


def _by_cause(reasons: Sequence[tuple[int, Skip]], table: SegmentTable) -> dict[str, Any]:
    counts = Counter(why.cause for _, why in reasons)
    examples = {why.cause: (table.segments[row].clip.recording.name, why.detail) for row, why in reversed(reasons)}
    return {
        cause: {"count": count, "file": examples[cause][0], "detail": examples[cause][1]}
        for cause, count in counts.most_common()
    }


def _fit_posteriors(table: SegmentTable, readings: NDArray[np.float64]) -> dict[str, Any]:
    """Fit on train and validation. In both, each reading comes from a fit that never saw its speaker."""
    usable = np.isin(table.splits, ("train", "validation"))
    rows = [row for row, keep in zip(table.rows(), usable, strict=True) if keep]
    return {name: fit_posterior_to_table(readings[usable, n], rows).to_json() for n, name in enumerate(CHANNELS)}
