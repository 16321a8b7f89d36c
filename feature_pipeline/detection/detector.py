"""The Detector: a recording in, a finding out."""

import math
import os
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from feature_pipeline.detection.about import describe_knowledge
from feature_pipeline.detection.judging import DEFAULT_THRESHOLD, Evidence, Judge
from feature_pipeline.detection.messages import MeasuredSide, Request, Setup
from feature_pipeline.detection.pool import OnProgress, WorkerPool
from feature_pipeline.detection.results import (
    EXPLANATIONS,
    NO_SIGN,
    SYNTHETIC,
    UNSURE,
    Detection,
    InvalidOption,
    JudgedSegment,
    LeftOutSpan,
    Side,
)
from feature_pipeline.recording import UnusableAudio
from feature_pipeline.speech.stream import MAX_SECONDS
from feature_pipeline.tools.restoring import restore_tools
from voiceenv.dataset.case_sets.reading import open_case_set
from voiceenv.errors import DatasetError

PathName = str | os.PathLike[str]

_DIGITS = 6
_SEVERITY = (NO_SIGN, UNSURE, SYNTHETIC)


class Detector:
    """Judges recordings with the tools and fits of a case set.

        with Detector() as detector:
            result = detector.detect("call.wav")

    `data` is a dataset folder that was built with `--cases`; the default is the bundled one. `config` is the TOML file
    that declares the set's Python tools. `prior` is the probability of synthesis before a recording is heard.
    `false_alarms` sets the threshold so that this share of human calls like the set's own is found synthetic.

    Decoding and tools run in up to `workers` child processes, which start when they are first needed. A file that
    makes no progress for `timeout` seconds fails. `detect` may be called from several threads.
    """

    def __init__(
        self,
        data: PathName | None = None,
        *,
        config: PathName | None = None,
        prior: float = 0.5,
        false_alarms: float | None = None,
        workers: int = 1,
        timeout: float = 120,
    ) -> None:
        if workers < 1:
            raise InvalidOption(f"there must be at least 1 worker, not {workers}", field="workers")
        if not 0 < timeout <= 86_400:
            raise InvalidOption(f"the timeout must lie between 0 and 86,400 s, not {timeout:g}", field="timeout")
        case_set = open_case_set(None if data is None else Path(data))
        if not {"tools", "domain", "posterior"} <= case_set.fits.keys():
            raise DatasetError("this case set holds no fits for new audio; build one with: voiceenv build --cases")
        tools, unavailable = restore_tools(case_set, None if config is None else Path(config))
        self._unavailable = tuple(f"The tool {name} was not used. {reason}" for name, reason in unavailable.items())
        if not tools:
            raise DatasetError(f"none of the case set's tools can run on new audio. {' '.join(self._unavailable)}")
        self._judge = Judge(case_set, list(tools))
        self._prior, self._false_alarms = prior, false_alarms
        self._check(prior, false_alarms)
        fits = {name: case_set.fits["tools"][name] for name in case_set.tools}
        self._setup = Setup(tools, fits, case_set.channels, self._judge.domain)
        self._pool = WorkerPool(self._setup, workers, timeout)
        self._finalizer = weakref.finalize(self, self._pool.close)
        self.about = describe_knowledge(case_set, data, list(tools))

    def detect(
        self,
        audio: PathName | bytes,
        *,
        name: str | None = None,
        prior: float | None = None,
        false_alarms: float | None = None,
        max_seconds: float = MAX_SECONDS,
        on_progress: OnProgress | None = None,
    ) -> Detection:
        """Judge a file, given as a path or as its bytes. Raises UnusableAudio if it cannot be read.

        `name` is shown in the result, and its extension identifies a format without a header, such as `.ulaw`.
        `on_progress` gets the seconds done and the duration, which is 0 until it is known. It may raise to cancel.
        """
        prior = self._prior if prior is None else prior
        false_alarms = self._false_alarms if false_alarms is None else false_alarms
        self._check(prior, false_alarms)
        if isinstance(audio, bytes | bytearray | memoryview):
            source: str | bytes = bytes(audio)
            name = name or ""
        else:
            source, name = _regular_file(os.fspath(audio)), name or os.fspath(audio)
        suffix = os.path.splitext(name)[1].lower()
        measured = self._pool.measure(Request(source, suffix, min(max_seconds, MAX_SECONDS)), on_progress)

        judged = [self._judge_side(side, prior, false_alarms) for side in measured.sides]
        with_speech = [item for item in judged if item[0].segments] or judged
        worst, threshold, _ = max(with_speech, key=lambda item: (_SEVERITY.index(item[0].finding), item[0].p_fake))
        warnings = [
            f"{side.side.capitalize()}: {warning}" if len(judged) > 1 else warning
            for side, _, side_warnings in judged
            for warning in side_warnings
        ]
        return Detection(
            file=name,
            p_fake=worst.p_fake,
            finding=worst.finding,
            duration=round(measured.duration, 3),
            prior=prior,
            threshold=round(threshold, _DIGITS),
            generators=self.about.generators,
            sides=tuple(side for side, _, _ in judged),
            warnings=(*warnings, *self._unavailable),
        )

    def close(self) -> None:
        """Stop the worker processes. A call that is running fails."""
        self._finalizer()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check(self, prior: float, false_alarms: float | None) -> None:
        if not 0 < prior < 1:
            raise InvalidOption(f"the prior must lie between 0 and 1, not {prior:g}", field="prior")
        if false_alarms is not None:
            self._judge.check_false_alarms(false_alarms)

    def _judge_side(
        self, measured: MeasuredSide, prior: float, false_alarms: float | None
    ) -> tuple[Side, float, list[str]]:
        """The side's result, the threshold that was used, and its warnings."""
        channel, readings, evidence, threshold = None, np.empty((0, 0)), Evidence.none(0), DEFAULT_THRESHOLD
        if measured.times:
            acoustics = np.array(measured.acoustics)
            channel = self._judge.domain.nearest_channel(acoustics)
            readings = np.array(measured.readings)[:, self._setup.channels.index(channel)]
            evidence = self._judge.weigh(channel, readings, self._judge.domain.novelty(acoustics, channel))
            threshold = self._judge.threshold(channel, prior, false_alarms)
        segments = tuple(
            JudgedSegment(start, end, round(p_fake, _DIGITS), self._named(row), measured.name)
            for (start, end), p_fake, row in zip(
                measured.times, evidence.segment_p_fake(prior).tolist(), readings.tolist(), strict=True
            )
        )
        side = Side(
            side=measured.name,
            p_fake=round(evidence.p_fake(prior), _DIGITS),
            finding=evidence.finding(prior, threshold),
            channel=channel,
            explanations=dict(zip(EXPLANATIONS, evidence.explanations(prior).round(_DIGITS).tolist(), strict=True)),
            segments=segments,
            left_out=tuple(LeftOutSpan(span.start, span.end, span.kind, measured.name) for span in measured.left_out),
            envelope=measured.envelope,
        )
        return side, threshold, list(_warnings(measured, evidence, side))

    def _named(self, readings: list[float]) -> dict[str, float | None]:
        named = zip(self._setup.fits, readings, strict=True)
        # Adding 0 turns -0.0 into 0.0.
        return {tool: None if math.isnan(value) else value + 0.0 for tool, value in named if tool in self._setup.tools}


def _regular_file(path: str) -> str:
    if not os.path.isfile(path):
        raise UnusableAudio(
            "unreadable", "it is not a regular file" if os.path.exists(path) else "there is no such file"
        )
    return os.path.realpath(path)


def _warnings(measured: MeasuredSide, evidence: Evidence, side: Side) -> Iterator[str]:
    if not measured.times:
        yield "It has no speech that lasts a second, so nothing was measured."
    if evidence.unfamiliar:
        yield f"It is unlike what the detector was fitted on: {evidence.unfamiliar}. So p_fake is near the prior."
    if side.channel == "phonecall" and side.finding == NO_SIGN:
        yield "It is telephone audio, in which a generator that the detector does not know tends to read as human."
    for tool, count in measured.failures.items():
        segments = f"{count} of {len(measured.times)} segments"
        yield f"The tool {tool} gave no value for {segments}. On the first, {measured.first_failure[tool]}."
    if damaged := [span for span in measured.left_out if span.kind == "damaged"]:
        yield f"It is damaged, first at {damaged[0].start:.1f} s. What did not decode was left out."
