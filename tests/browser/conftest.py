"""Chromium. Every page that a test opens must leave the console clean."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.pages import DESKTOP, PASSWORD
from tests.support import program

QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.browser)


# Not for the whole session: Playwright's event loop would break asyncio tests that run later.
@pytest.fixture(scope="module")
def browser():
    executable = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=QUIET_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def console_errors():
    """A test that provokes an error removes it from this list."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def new_page(browser, console_errors):
    """Opens a page as a new visitor, with cookies of their own."""
    contexts = []

    def watch(page):
        page.on("pageerror", lambda error: console_errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and console_errors.append(line.text))

    def open_page(**options):
        context = browser.new_context(**{"viewport": DESKTOP, **options})
        context.set_default_timeout(60_000)
        context.on("page", watch)
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def desk(site, new_page):
    """An operator's page on the module's `site`."""
    page = new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(site.api("POST", "accounts/operator/password-link/")["url"])
    for field in page.locator("input[type=password]").all():
        field.fill(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Operate")).to_be_visible()
    return page
