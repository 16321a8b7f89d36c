"""HTML and SVG in which text is escaped unless it is known to be markup."""

import html
from collections.abc import Iterable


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


def table(header: Iterable[object], rows: Iterable[Markup]) -> Markup:
    head = element("thead", element("tr", *(element("th", name, scope="col") for name in header)))
    return element("div", element("table", head, element("tbody", *rows)), class_="scroll")


def captioned(title: str, caption: str, content: Markup) -> Markup:
    return element("figure", element("figcaption", element("b", title), " ", caption), content)
