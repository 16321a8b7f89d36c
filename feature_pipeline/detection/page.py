"""The results of `voiceenv detect` as one HTML page that fetches nothing."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from feature_pipeline.audit.summary import printable
from feature_pipeline.detection.page_audio import MAX_EMBEDDED_SECONDS, embedded_audio, linked_audio
from feature_pipeline.detection.page_timeline import clock, percent, timeline
from feature_pipeline.detection.results import About, Detection, Failure, Side

_FINDINGS = {"synthetic": "Synthetic", "unsure": "Unsure", "no_sign_of_synthesis": "No sign of synthesis"}
_EXPLANATIONS = {"all_real": "all real", "all_synthetic": "all synthetic", "partly_synthetic": "partly synthetic"}
_SUSPECTS = 5  # The most suspect segments of a side get a button of their own.
_LEGEND = """<ul class="legend">
<li><i class="swatch high"></i>A segment that is more likely synthetic than not. A full bar is 100%.</li>
<li><i class="swatch low"></i>Any other segment</li>
<li><i class="swatch gap"></i>Left out, and not judged</li></ul>"""


def render_page(results: Sequence[Detection | Failure], about: About, page: Path) -> str:
    """`page` is where the HTML will be saved. Recordings that are not embedded in it are linked relative to there."""
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; img-src data:; "
    policy += "media-src data: blob: file: 'self'"
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
        f"<title>voiceenv detect</title><style>{style}</style><main><h1>Is the voice synthetic?</h1>",
        _about(about),
        _index(results) if len(results) > 1 else "",
        _LEGEND if any(isinstance(result, Detection) for result in results) else "",
    ]
    seconds_left: float = MAX_EMBEDDED_SECONDS
    for number, result in enumerate(results):
        parts.append(f'<section id="file-{number}"><h2>{_text(result.file)}</h2>')
        if isinstance(result, Failure):
            parts.append(f'<p class="warning">Not judged: {_text(result.error)}</p>')
        else:
            audio = (
                embedded_audio(result.file, stereo=len(result.sides) == 2) if result.duration <= seconds_left else ""
            )
            seconds_left -= result.duration if audio else 0
            parts += [_verdict(result), _player(result, audio, page)]
            parts += [_side(side, result) for side in result.sides]
        parts.append("</section>")
    if seconds_left < MAX_EMBEDDED_SECONDS:
        parts.append('<p class="note">This page holds copies of the recordings. Anyone who has it can hear them.</p>')
    return "\n".join([*parts, f"</main><script>{script}</script></html>\n"])


def _text(text: str) -> str:
    return escape(printable(text))


def _words(name: str) -> str:
    return _text(name.replace("_", " "))


def _finding(finding: str) -> str:
    return f'<b class="finding {_text(finding)}">{_FINDINGS[finding]}</b>'


def _about(about: About) -> str:
    return (
        f'<p>{_text(about.notice)}</p><p class="note">Case set: {_text(about.data)}, version '
        f"{_text(about.fingerprint)}. Tools: {_text(', '.join(about.tools))}. "
        f"Generators that it was fitted on: {_text(', '.join(about.generators) or 'none named')}.</p>"
    )


def _index(results: Sequence[Detection | Failure]) -> str:
    rows = []
    for number, result in enumerate(results):
        if isinstance(result, Failure):
            cells = '<td><b class="finding">Not judged</b></td><td></td>'
        else:
            cells = f"<td>{_finding(result.finding)}</td><td>{percent(result.p_fake)}</td>"
        rows.append(f'<tr><td><a href="#file-{number}">{_text(result.file)}</a></td>{cells}</tr>')
    return f'<table class="index"><tr><th>File</th><th>Finding</th><th>Synthetic</th></tr>{"".join(rows)}</table>'


def _verdict(result: Detection) -> str:
    warnings = "".join(f'<p class="warning">{_text(warning)}</p>' for warning in result.warnings)
    return (
        f'<p class="verdict">{_finding(result.finding)} Probability of synthesis: {percent(result.p_fake)}, from a '
        f"prior of {100 * result.prior:g}%. Length: {clock(result.duration)}.</p>{warnings}"
    )


def _player(result: Detection, embedded: str, page: Path) -> str:
    if embedded:
        return f'<audio controls preload="none" src="{embedded}"></audio>'
    if not (link := linked_audio(result.file, page)):
        return '<p class="note">There is no player, because the recording could not be read again.</p>'
    return (
        f'<audio controls preload="none" src="{escape(link)}"></audio><p class="note">This player reads the original '
        f"file, which the browser must be able to play. A page holds up to {MAX_EMBEDDED_SECONDS // 60} minutes.</p>"
    )


def _side(side: Side, result: Detection) -> str:
    parts = []
    if len(result.sides) > 1:
        parts.append(f"<h3>{_text(side.side.capitalize())}: {_finding(side.finding)} {percent(side.p_fake)}</h3>")
    parts.append(timeline(side, result.duration))
    suspects = sorted((one for one in side.segments if one.p_fake > 0.5), key=lambda one: -one.p_fake)[:_SUSPECTS]
    if suspects:
        buttons = " ".join(_seek_button(one.start, one.end) for one in sorted(suspects, key=lambda one: one.start))
        parts.append(f'<p class="suspects">Most suspect: {buttons}</p>')
    if side.channel:
        shares = ", ".join(f"{name} {percent(side.explanations[key])}" for key, name in _EXPLANATIONS.items())
        parts.append(f'<p class="note">Judged in the channel “{_text(side.channel)}”: {shares}.</p>')
    return "".join([*parts, _details(side)])


def _seek_button(start: float, end: float) -> str:
    return f'<button type="button" data-start="{start:.2f}">{clock(start, 1)} to {clock(end, 1)}</button>'


def _details(side: Side) -> str:
    """Every segment and every part that was left out, in time order."""
    tools = list(side.segments[0].readings) if side.segments else []
    rows, left_out_seconds = [], dict[str, float]()
    for segment in side.segments:
        readings = ("unavailable" if value is None else f"{value:+.1f}" for value in segment.readings.values())
        cells = "".join(f"<td>{cell}</td>" for cell in (percent(segment.p_fake), *readings))
        rows.append((segment.start, segment.end, cells))
    for span in side.left_out:
        left_out_seconds[span.kind] = left_out_seconds.get(span.kind, 0) + span.end - span.start
        rows.append((span.start, span.end, f'<td colspan="{len(tools) + 1}">left out: {_words(span.kind)}</td>'))
    totals = ", ".join(f"{_words(kind)} {seconds:.1f} s" for kind, seconds in left_out_seconds.items())
    count = f"{len(side.segments)} segment{'' if len(side.segments) == 1 else 's'}"
    head = "".join(f"<th>{_words(name)}</th>" for name in ("Time", "Synthetic", *tools))
    body = "".join(f"<tr><td>{_seek_button(start, end)}</td>{cells}</tr>" for start, end, cells in sorted(rows))
    return (
        f"<details><summary>{count}. Left out: {totals or 'nothing'}.</summary>"
        '<p class="note">A reading is the log of a likelihood ratio. Above 0 it points to synthesis.</p>'
        f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div></details>'
    )
