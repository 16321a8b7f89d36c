"""Opens a page in Chromium."""

import shutil
from contextlib import contextmanager

import pytest

# The start of each element that reaches past the right edge of the window.
OFF_SCREEN = """[...document.querySelectorAll("main *")]
    .filter((node) => node.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
    .map((node) => node.outerHTML.slice(0, 80))"""

# WCAG's contrast ratio between the page's background and its faintest text.
LOWEST_CONTRAST = """() => {
    const linear = (x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4);
    const luminance = (colour) =>
        colour.match(/[\\d.]+/g).reduce((sum, x, i) => sum + [0.2126, 0.7152, 0.0722, 0][i] * linear(x / 255), 0.05);
    const paper = luminance(getComputedStyle(document.body).backgroundColor);
    const ink = (node) => luminance(getComputedStyle(node)[node.tagName === "text" ? "fill" : "color"]);
    const inks = [...document.querySelectorAll("main *")].map(ink);
    return Math.min(...inks.map((value) => Math.max(value / paper, paper / value)));
}"""


@contextmanager
def open_page(path, width=1280, color_scheme="light"):
    """Afterwards it checks that the page logged no error and loaded nothing but local pages."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser, requests, problems = playwright.chromium.launch(executable_path=chromium), [], []
        page = browser.new_page(viewport={"width": width, "height": 844}, color_scheme=color_scheme)
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(path.as_uri())
        yield page
        assert problems == []
        assert all(url.partition("#")[0].endswith((".html", ".wav")) and url.startswith("file:") for url in requests), (
            requests
        )
