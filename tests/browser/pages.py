"""Using a page, and the checks that every page must pass."""

import os
from pathlib import Path
from urllib.parse import urljoin

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PASSWORD = "a-long-walk-at-low-tide"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
# The admin and Swagger UI fade to the other scheme, through colours that nobody reads.
_FINISH_FADING = """async () => {
  const fades = () => document.getAnimations().filter((each) => each instanceof CSSTransition);
  do {
    await Promise.allSettled(fades().map((each) => each.finished));
    await new Promise(requestAnimationFrame);
  } while (fades().length);
}"""


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def end_session(page):
    """As time would: the server forgets it, and the page is not told."""
    token = next(each["value"] for each in page.context.cookies() if each["name"] == "csrftoken")
    page.request.post(urljoin(page.url, "/accounts/logout/"), headers={"X-CSRFToken": token})


def sign_in(page):
    """On the sign-in page, as the operator of `desk`."""
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def check_page(page, name):
    """No serious accessibility fault and no sideways scroll, light and dark, wide and narrow.

    With RINGSIDE_TEST_SCREENSHOTS set to a folder, it also leaves a screenshot of each there.
    """
    folder = os.environ.get("RINGSIDE_TEST_SCREENSHOTS")
    for size, viewport, scheme in [("phone", PHONE, "dark"), ("desktop", DESKTOP, "light")]:
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.evaluate(_FINISH_FADING)
        if folder:
            # Hiding the caret would inject a style, which the page's policy refuses.
            path = Path(folder) / f"{name}-{size}.png"
            page.screenshot(path=path, full_page=True, caret="initial")
        width = page.evaluate("document.documentElement.scrollWidth")
        assert width <= viewport["width"], f"{name} scrolls sideways at {size} width"
        violations = _serious_violations(page)
        assert violations == [], f"{name}, {size}: {violations}"


def _serious_violations(page):
    return [
        (violation["id"], [node["html"] for node in violation["nodes"]][:3])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
