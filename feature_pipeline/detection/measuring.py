"""Runs a case set's tools on every segment of a file. Only a few numbers are kept of each, so memory stays flat."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from feature_pipeline.audio.decoding import Samples
from feature_pipeline.cases.fitting import ToolFit
from feature_pipeline.detection.messages import MeasuredFile, MeasuredSide, Progress, Request, Setup
from feature_pipeline.detection.narrowband import LineMatcher
from feature_pipeline.detection.sides import Layout, find_layout
from feature_pipeline.recording import SAMPLE_RATE, Excerpt, UnusableAudio
from feature_pipeline.speech.segments import Segment, find_segments
from feature_pipeline.speech.stream import read_blocks, to_mono
from voiceenv.errors import DatasetError

_DECODING_LEAD = 50  # Seconds. The segmenter holds less audio than this.
_ENVELOPE_POINTS = 1000
_LEAST_ENVELOPE_STEP = SAMPLE_RATE // 100


class FileMeasurer:
    """Reads each segment under the fits of every channel, since the channel is chosen only when all are measured."""

    def __init__(self, setup: Setup, report: Callable[[Progress], None]) -> None:
        self._setup, self._report = setup, report
        self._line = LineMatcher(setup.domain)
        self._fits = {
            name: [ToolFit.from_json(setup.fits[name][channel]) for channel in setup.channels] for name in setup.tools
        }

    def warm_up(self) -> None:
        """Load the built-in tools, so that their start does not count against a file's time limit."""
        buzz = (np.arange(SAMPLE_RATE) % 128 / 640 - 0.1).astype(np.float32)
        for tool in self._setup.tools.values():
            if tool.kind == "builtin":
                with suppress(UnusableAudio):
                    tool.measure(buzz)

    def measure(self, request: Request) -> MeasuredFile:
        """Decodes the file once to find its length and sides, so that an overlong one costs no measuring."""
        layout = find_layout(self._blocks(request, None, lambda seconds: Progress(0, 0)))
        sides = [self._measure_side(request, layout, number) for number in range(len(layout.sides))]
        return MeasuredFile(layout.samples / SAMPLE_RATE, sides)

    def _blocks(
        self, request: Request, channel: int | None, progress: Callable[[float], Progress]
    ) -> Iterator[Samples]:
        done = 0
        for block in read_blocks(request.audio, request.suffix, Excerpt(channel), request.max_seconds):
            self._report(progress(done / SAMPLE_RATE))
            done += len(block)
            yield block

    def _measure_side(self, request: Request, layout: Layout, number: int) -> MeasuredSide:
        name, channel = list(layout.sides.items())[number]
        side, envelope, duration = MeasuredSide(name), _Envelope(layout.samples), layout.samples / SAMPLE_RATE
        reached = 0.0

        def progress(decoded: float, tool: str = "") -> Progress:
            # Decoding runs ahead of measuring, and alone shows the progress through a long silence.
            seconds = max(reached, decoded - _DECODING_LEAD)
            return Progress((number * duration + seconds) / len(layout.sides), duration, tool)

        for found in find_segments(envelope.add(to_mono(block)) for block in self._blocks(request, channel, progress)):
            if not isinstance(found, Segment):
                side.left_out.append(found)
                continue
            reached = found.start
            samples, acoustics = self._line.match(found.samples, len(side.times))
            readings = np.full((len(self._setup.channels), len(self._setup.fits)), np.nan)
            for column, tool in enumerate(self._setup.fits):
                if tool in self._fits:
                    self._report(progress(0, tool))
                    readings[:, column] = self._read(tool, samples, side)
            self._report(progress(0))
            side.times.append((found.start, found.end))
            side.acoustics.append(acoustics)
            side.readings.append(readings.round(1))
        side.envelope = envelope.peaks()
        return side

    def _read(self, tool: str, samples: Samples, side: MeasuredSide) -> Any:
        """One tool's reading in each channel, or NaN if it gave no value."""
        try:
            values = self._setup.tools[tool].measure(samples)[None]
            return [fit.read(values)[0] for fit in self._fits[tool]]
        except DatasetError as error:
            side.failures[tool] += 1
            side.first_failure.setdefault(tool, str(error))
            return np.nan


class _Envelope:
    """The peak level of equal parts of a stream whose length is known."""

    def __init__(self, samples: int) -> None:
        points = max(1, min(_ENVELOPE_POINTS, samples // _LEAST_ENVELOPE_STEP))
        self._edges = np.arange(points + 1) * samples // points
        self._peaks, self._done = np.zeros(points), 0

    def add(self, block: Samples) -> Samples:
        """Returns the block, so that it can be passed on."""
        first = np.searchsorted(self._edges[:-1], self._done, "right") - 1
        end = np.searchsorted(self._edges[:-1], self._done + len(block))
        starts = np.maximum(self._edges[first:end] - self._done, 0)
        self._peaks[first:end] = np.fmax(self._peaks[first:end], np.fmax.reduceat(np.abs(block), starts))
        self._done += len(block)
        return block

    def peaks(self) -> tuple[float, ...]:
        return tuple(np.minimum(self._peaks, 1).round(4).tolist())
