"""HTML and SVG in which text is escaped unless it is known to be markup."""

import base64
import hashlib
import html
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import NamedTuple


class Markup(str):
    """Text that is already HTML, and so is not escaped again."""


def joined(parts: Iterable[object]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else html.escape(str(part)) for part in parts))


def element(tag: str, /, *children: object, **attributes: object) -> Markup:
    """An element with its children escaped. In attribute names `data_view` becomes data-view, and `class_` class."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{tag}{written}>{joined(children)}</{tag}>")


def _value(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else html.escape(str(value))


class Row(NamedTuple):
    """A row of a table: its heading, and the content of each further cell."""

    heading: object
    cells: Sequence[object]


def table(
    corner: str, columns: Sequence[str], groups: Iterable[tuple[object, Iterable[Row]]], wraps: bool = True
) -> Markup:
    """A table whose rows are in groups, each under its title if it has one.

    With `wraps`, a narrow screen wraps each row's cells, and labels each cell with its column's name.
    """
    header = element("tr", *(element("th", name, scope="col") for name in (corner, *columns)))
    bodies = []
    for title, rows in groups:
        lines = [element("tr", element("th", title, colspan=len(columns) + 1), class_="group")] if title else []
        for heading, cells in rows:
            labelled = (element("td", cell, data_label=name) for name, cell in zip(columns, cells, strict=True))
            lines.append(element("tr", element("th", heading, scope="row"), *labelled))
        bodies.append(element("tbody", *lines))
    return element(
        "div", element("table", element("thead", header), *bodies), class_="scroll wraps" if wraps else "scroll"
    )


def section(title: str, *parts: Markup) -> Markup:
    return element("section", element("h2", title), *parts)


def captioned(title: str, caption: str, content: Markup) -> Markup:
    return element("figure", element("figcaption", element("b", title), " ", caption), content)


def menu(name: str, label: str, options: Iterable[tuple[str, str]]) -> Markup:
    """A labelled menu of (value, text) options. The page's script sets it from the address, so the browser must not."""
    choices = (element("option", text, value=value) for value, text in options)
    return element("label", label, " ", element("select", *choices, id=name, autocomplete="off"))


def definitions(entries: Mapping[str, str]) -> Markup:
    return element("dl", *(joined([element("dt", term), element("dd", text)]) for term, text in entries.items()))


def document(title: str, body: Iterable[Markup], script_name: str = "") -> str:
    """A whole page with the shared style sheet. Its policy lets it load only local audio, and run only one script."""
    files = resources.files(__package__)
    policy, scripts = "default-src 'none'; style-src 'unsafe-inline'; media-src 'self' file:", []
    if script_name:
        script = (files / script_name).read_text("utf-8")
        policy += f"; script-src 'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
        scripts.append(element("script", Markup(script)))
    meta = Markup(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    )
    style = element("style", Markup((files / "page.css").read_text("utf-8")))
    parts = element("head", meta, element("title", title), style), element("body", element("main", *body, *scripts))
    return f"<!doctype html>\n{element('html', *parts, lang='en')}\n"
