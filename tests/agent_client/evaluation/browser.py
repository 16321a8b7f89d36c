"""Opens a page in Chromium."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def open_page(path, width=1280, color_scheme="light"):
    """Afterwards it checks that the page logged no error and loaded nothing but local files."""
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
        assert all(url.startswith(path.parent.as_uri()) for url in requests), requests
