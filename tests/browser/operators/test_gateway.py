"""An operator makes a key, runs its snippet, and reads its figures."""

import subprocess
import sys

from tests.browser.pages import check_page, follow, press, see
from tests.support import wait_for


def test_a_new_keys_snippet_runs_and_its_page_counts_it(site, desk):
    desk.goto(f"{site.url}/operate/gateway/")
    desk.get_by_label("Product", exact=True).fill("Bookshop")
    desk.get_by_label("Rate", exact=True).fill("fast")
    press(desk, "Create key")
    see(desk, "Give a rate such as")
    desk.get_by_label("Rate", exact=True).fill("600/minute")
    press(desk, "Create key")
    snippet = desk.locator("#snippet").inner_text()
    printed = subprocess.run([sys.executable, "-c", snippet], capture_output=True, text=True)
    assert "This is a scripted reply." in printed.stdout, printed.stderr
    check_page(desk, "gateway")
    keys = site.everything("keys/")
    desk.reload()
    assert len(site.everything("keys/")) == len(keys)

    press(desk, "Pin marlin_v1")
    see(desk, "Pinned champion")
    press(desk, "Unpin")
    follow(desk, "Bookshop")
    wait_for(lambda: desk.reload() and "95% within" in desk.content(), "the figures")
    desk.get_by_label("Budget").fill("25")
    press(desk, "Save the limits")
    see(desk, "limits are saved")
    check_page(desk, "gateway-key")
    saved = site.everything("keys/")[-1]
    assert (saved["rate"], saved["budget_usd"]) == ("600/minute", 25)
