"""Chromium and Firefox, driven over WebDriver. Each is started once, and each test gets a new tab."""

import os
import shutil
import time
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common.exceptions import ElementNotInteractableException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.deploy.programs import PATH

WAIT_SECONDS = 150

_CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--mute-audio", "--no-first-run", "--force-prefers-reduced-motion"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_FIREFOX_PREFERENCES = {
    "ui.prefersReducedMotion": 1,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "app.normandy.enabled": False,
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}

# Runs in each page before its own scripts, so that a test fails on an uncaught error or on a breach of the policy.
_RECORD_CRASHES = """() => {
    if (location.protocol !== "http:") return;
    const note = (text) => (sessionStorage.crashes = `${sessionStorage.crashes ?? ""}${text}\\n`);
    addEventListener("error", ({ message }) => note(message));
    addEventListener("unhandledrejection", ({ reason }) => note(reason));
    addEventListener("securitypolicyviolation", ({ blockedURI }) => note(`blocked: ${blockedURI}`));
}"""
_SHOWN_TEXTS = """return [...document.querySelectorAll(arguments[0])]
    .filter((node) => node.checkVisibility()).map((node) => node.textContent)"""


class Tab:
    """A page, found by CSS selectors. Only elements that are shown count, and each action waits for its element."""

    def __init__(self, driver):
        self.driver = driver

    @property
    def url(self):
        return self.driver.current_url

    def open(self, url):
        # Firefox's driver may return while the old page is still there, if the address has a fragment.
        self.run("document.documentElement.dataset.old = true")
        self.driver.get(url)
        self.wait_for("html:not([data-old]) body")
        return self

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run(_SHOWN_TEXTS, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def numbers(self, selector):
        return [float(text.replace("−", "-")) for text in self.texts(selector)]

    def value(self, selector):
        return self.run("return document.querySelector(arguments[0])?.value", selector)

    def until(self, condition):
        deadline = time.monotonic() + WAIT_SECONDS
        while not (found := condition()):
            assert time.monotonic() < deadline, f"{self.driver.name} at {self.url}:\n{self.run(_SHOWN)}"
            time.sleep(0.1)
        return found

    def wait_for(self, selector, words=""):
        self.until(lambda: any(words in text for text in self.texts(selector)))
        return self

    def wait_until_gone(self, selector):
        self.until(lambda: not self.texts(selector))

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        def clicked():
            try:
                element = self.wait_for(selector).element(selector)
                self.run("arguments[0].scrollIntoView({ block: 'center' })", element)
                element.click()
            except (StaleElementReferenceException, ElementNotInteractableException):
                return False
            return True

        self.until(clicked)

    def select(self, selector, value):
        Select(self.wait_for(selector).element(selector)).select_by_value(value)

    def type(self, selector, text):
        self.wait_for(selector).element(selector).send_keys(text)

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)

    def resize(self, width, height=800):
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def fits_its_width(self):
        return self.run(
            "const { scrollWidth, clientWidth } = document.documentElement; return scrollWidth <= clientWidth"
        )


_SHOWN = "return (sessionStorage.crashes ?? '') + document.body.innerText.slice(0, 2500)"


def _program(*names):
    path = next(filter(None, (shutil.which(name, path=PATH) for name in names)), None)
    return path or pytest.skip(f"{names[0]} is not installed")


def _started(start, options, service):
    options.enable_bidi = True
    with start(options=options, service=service) as driver:
        driver.script.add_preload_script(function_declaration=_RECORD_CRASHES)
        yield driver


@pytest.fixture(scope="session")
def chromium_driver():
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    for flag in (*_CHROMIUM_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    yield from _started(webdriver.Chrome, options, webdriver.ChromeService(_program("chromedriver")))


@pytest.fixture(scope="session")
def firefox_driver():
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.add_argument("-headless")
    for name, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    yield from _started(webdriver.Firefox, options, webdriver.FirefoxService(_program("geckodriver")))


@contextmanager
def _new_tab(driver):
    first = driver.current_window_handle
    driver.switch_to.new_window("tab")
    tab = Tab(driver)
    tab.resize(1280, 700)
    try:
        yield tab
        assert not tab.run("return location.protocol === 'http:' && sessionStorage.crashes")
    finally:
        driver.close()
        driver.switch_to.window(first)


@pytest.fixture
def chromium(chromium_driver):
    with _new_tab(chromium_driver) as tab:
        yield tab


@pytest.fixture
def firefox(firefox_driver):
    with _new_tab(firefox_driver) as tab:
        yield tab


@pytest.fixture(params=["chromium", "firefox"])
def either_browser(request):
    """Runs the test once in each browser."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def both_browsers(chromium, firefox):
    """A tab in each browser, for tests that stop services. Both tabs then sit through the same outage."""
    return [chromium, firefox]
