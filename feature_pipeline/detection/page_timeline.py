"""Draws one side of a recording: each segment's probability above the waveform, and what was left out."""

from html import escape

from feature_pipeline.detection.results import Side

_WIDTH = 1000
_BARS_HEIGHT, _WAVE_MIDDLE, _WAVE_HEIGHT = 60, 94, 28  # In the units of the drawing, which is 124 high.
_TICK_SECONDS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MAX_TICKS = 6  # Their labels must fit on a phone.


def clock(seconds: float, decimals: int = 0) -> str:
    """A time as M:SS, or H:MM:SS from an hour on."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    text = f"{rest:0{3 + decimals if decimals else 2}.{decimals}f}"
    return f"{hours}:{minutes:02}:{text}" if hours else f"{minutes}:{text}"


def percent(probability: float) -> str:
    """HTML. It never rounds to certainty."""
    if not 0.01 <= probability <= 0.99:
        return "&lt;1%" if probability < 0.5 else "&gt;99%"
    return f"{probability:.0%}"


def timeline(side: Side, duration: float) -> str:
    duration = max(duration, 0.001)
    label = "Timeline of each segment's probability and the waveform. The table below has the same figures."
    return (
        f'<div class="timeline" data-duration="{duration:.3f}">{_left_out(side, duration)}'
        f'<svg viewBox="0 0 {_WIDTH} 124" preserveAspectRatio="none" role="img" aria-label="{label}">'
        f'<path class="rule" d="M0 {_BARS_HEIGHT}H{_WIDTH}"/>'
        f'<path class="rule half" d="M0 {_BARS_HEIGHT / 2}H{_WIDTH}"/>'
        f"{_waveform(side)}{_bars(side, duration)}</svg>"
        '<small class="even">50%</small><i class="playhead" hidden></i></div>'
        f'<div class="axis">{_ticks(duration)}</div>'
    )


def _left_out(side: Side, duration: float) -> str:
    spans = []
    for span in side.left_out:
        kind = escape(span.kind.replace("_", " "))
        place = f"left:{100 * span.start / duration:.3f}%;width:{100 * (span.end - span.start) / duration:.3f}%"
        title = f"{clock(span.start, 1)} to {clock(span.end, 1)}: {kind}"
        spans.append(f'<div class="gap" style="{place}" title="{title}"><small>{kind}</small></div>')
    return "".join(spans)


def _waveform(side: Side) -> str:
    if not side.envelope:
        return ""
    step, loudest = _WIDTH / len(side.envelope), max(*side.envelope, 0.01)
    points = [(step * (number + 0.5), _WAVE_HEIGHT * peak / loudest) for number, peak in enumerate(side.envelope)]
    outline = [*points, *((x, -height) for x, height in reversed(points))]
    return f'<polygon class="wave" points="{" ".join(f"{x:.1f},{_WAVE_MIDDLE - y:.1f}" for x, y in outline)}"/>'


def _bars(side: Side, duration: float) -> str:
    bars = []
    # In a long recording, bars are narrower than a pixel. The most suspect are drawn last, so that they stay visible.
    for segment in sorted(side.segments, key=lambda segment: segment.p_fake):
        x, width = (_WIDTH * seconds / duration for seconds in (segment.start, segment.end - segment.start))
        height = max(_BARS_HEIGHT * segment.p_fake, 1.5)
        bars.append(
            f'<rect class="{"high" if segment.p_fake > 0.5 else "low"}" x="{x:.2f}" width="{width:.2f}" '
            f'y="{_BARS_HEIGHT - height:.1f}" height="{height:.1f}">'
            f"<title>{clock(segment.start, 1)} to {clock(segment.end, 1)}: {percent(segment.p_fake)}</title></rect>"
        )
    return "".join(bars)


def _ticks(duration: float) -> str:
    step = next((step for step in _TICK_SECONDS if duration / step <= _MAX_TICKS), duration / _MAX_TICKS)
    times = [step * number for number in range(_MAX_TICKS) if step * number <= 0.87 * duration]
    return "".join(f'<small style="left:{100 * at / duration:.2f}%">{clock(at, int(step < 1))}</small>' for at in times)
