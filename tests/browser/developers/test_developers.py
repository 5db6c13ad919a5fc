"""A developer's and an operator's journeys, on a real site."""

import re
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.pages import PASSWORD, check_page
from tests.site import Site

API_KEY = "key-that-no-page-may-show"


@pytest.fixture(scope="module")
def site(tmp_path_factory, models):
    host = urlsplit(models.base_url).netloc
    with Site(tmp_path_factory.mktemp("site"), ALLOWED_ENDPOINT_HOSTS=host) as site:
        yield site


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).click()


def expect_status(page, status):
    expect(page.locator("h1 .badge")).to_have_text(status)


def sign_up(page, link, name):
    page.goto(link)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password (again)").fill(PASSWORD)
    check_page(page, "sign-up")
    press(page, "Create account")
    expect(page.get_by_text("Nothing submitted yet")).to_be_visible()


def create_token(page):
    page.get_by_label("What is the token for?").fill("laptop")
    press(page, "Create token")
    token = page.locator("#new-token").inner_text()
    check_page(page, "mine-empty")
    page.reload()
    assert token not in page.content()
    return token


def fill_in_endpoint(page, models):
    page.get_by_label("What are you submitting?").select_option("endpoint")
    page.get_by_label("Name", exact=True).fill("lantern")
    page.get_by_label("Base URL").fill(models.base_url)
    page.get_by_label("Model", exact=True).fill("lantern")
    page.get_by_label("API key").fill(API_KEY)
    page.get_by_text("Prompt format").click()
    page.get_by_label("Formatter").select_option("vicuna")
    expect(page.locator("#preview")).to_contain_text("USER: Thank you!")
    page.get_by_label("Response template").fill("KEEPER:")
    expect(page.locator("#preview pre")).to_have_text(re.compile("KEEPER:$"))
    expect(page.locator("#preview")).to_contain_text(re.compile(r"About \d+ tokens"))


def correct_a_fault(page):
    page.get_by_text("Generation parameters").click()
    page.get_by_label("Top p").fill("7")
    press(page, "Submit")
    expect(page.get_by_label("Top p")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("API key")).to_have_value(API_KEY)
    expect(page.get_by_label("Response template")).to_have_value("KEEPER:")
    check_page(page, "submit-faults")
    page.get_by_label("Top p").fill("0.7")


def chat(page):
    follow(page, "Playground")
    for number, text in enumerate(["Is it <b>raining</b>?", "And tomorrow?"], 1):
        page.get_by_label("Your message").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".said-by-bot")).to_have_count(number)
        expect(page.get_by_label("Your message")).to_be_focused()
    expect(page.locator("#model-input")).to_contain_text("USER: Is it <b>raining</b>?")
    check_page(page, "playground")


def play_a_battle(site):
    battle = site.api("POST", "battles/", {"voter": "a-voter"})["id"]
    site.api("POST", f"battles/{battle}/messages/", {"text": "Will the boat come?"})
    site.api("POST", f"battles/{battle}/vote/", {"winner": "a"})


def test_a_developer_goes_from_sign_up_to_a_second_version(site, models, page):
    page.goto(f"{site.url}/submit/")
    expect(page.get_by_text("by invitation")).to_be_visible()
    check_page(page, "submit-stranger")
    sign_up(page, site.api("POST", "invitations/", {})["url"], "wren")
    token = create_token(page)

    follow(page, "Submit a model")
    expect(page.locator("#preview")).to_contain_text("lighthouse")
    check_page(page, "submit")
    fill_in_endpoint(page, models)
    correct_a_fault(page)
    seen = threading.Event()
    models.script("lantern", respond=lambda body: seen.wait(100) and "Only a little drizzle.")
    press(page, "Submit")
    expect_status(page, "Pending")
    expect(page.locator(".step-done")).to_contain_text("Validate")
    seen.set()
    expect_status(page, "Deployed")
    assert API_KEY in str(models.requests[-1].headers)
    chat(page)

    follow(page, "Resubmit")
    expect(page.get_by_label("Top p")).to_have_value("0.7")
    assert API_KEY not in page.content()
    assert models.base_url not in page.content()
    check_page(page, "resubmit")
    page.get_by_label("Temperature").fill("0.3")
    press(page, "Submit new version")
    expect(page.locator("h1")).to_contain_text("lantern_v2")
    expect_status(page, "Deployed")
    play_a_battle(site)
    for tab, text in [
        ("Versions", "the endpoint's default →became 0.3"),
        ("Details", "KEEPER:"),
        ("Pipeline", "5 requests"),
        ("Battles", "Will the boat come?"),
        ("Overview", "Rating"),
    ]:
        follow(page, tab)
        expect(page.get_by_role("main")).to_contain_text(text)
        check_page(page, f"submission-{tab.lower()}")

    press(page, "Deactivate")
    page.get_by_role("dialog").get_by_label("Reason").fill("Too timid.")
    check_page(page, "deactivate")
    page.keyboard.press("Enter")
    expect_status(page, "Inactive")
    assert re.search("lantern_v2 +inactive", site.run("list", "--mine", TOKEN=token).stdout)
    page.get_by_role("link", name="wren").click()
    check_page(page, "mine")

    follow(page, "Delete my account")
    page.get_by_label("Type your user name").fill("wren")
    check_page(page, "delete-account")
    press(page, "Delete my account")
    expect(page.get_by_text("Your account is deleted.")).to_be_visible()
    assert site.status("lantern_v1") == "inactive"


def test_a_pipeline_is_shown_while_it_runs_and_can_be_cancelled(site, models, page):
    site.submit_endpoint("sleeper", models.base_url, "hang")
    set_password(page, site)
    page.goto(f"{site.url}/submissions/sleeper_v1/")
    expect(page.locator(".step-running")).to_contain_text("Stress check")
    check_page(page, "submission-pending")
    press(page, "Cancel")
    press(page, "Yes, cancel")
    expect_status(page, "Failed")
    check_page(page, "submission-failed")


def set_password(page, site):
    assert site.token
    page.goto(site.run("password", "operator", PUBLIC_URL=site.url).stdout.strip())
    page.get_by_label("New password", exact=True).fill(PASSWORD)
    page.get_by_label("New password confirmation").fill(PASSWORD)
    check_page(page, "password-link")
    press(page, "Set password and sign in")
    expect(page.get_by_role("heading", name="Your submissions")).to_be_visible()


def test_an_operator_invites_and_manages_accounts(site, page):
    site.run("token", "heron")
    set_password(page, site)
    follow(page, "Change password")
    check_page(page, "change-password")
    page.goto(f"{site.url}/me/")
    press(page, "Sign out")
    page.goto(f"{site.url}/admin/")
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill(PASSWORD)
    check_page(page, "sign-in")
    press(page, "Sign in")
    expect(page).to_have_url(f"{site.url}/admin/")

    page.goto(f"{site.url}/accounts/manage/")
    page.get_by_label("Whom is it for?").fill("A colleague")
    press(page, "Create invitation")
    expect(page.locator("#new-invitation")).to_contain_text("/accounts/invitation/")
    heron = page.get_by_role("listitem").filter(has_text="heron")
    heron.get_by_role("button", name="Password link").click()
    expect(page.locator("#new-password-link")).to_contain_text("/accounts/password/link/")
    check_page(page, "accounts")
    page.on("dialog", lambda dialog: dialog.accept())
    heron.get_by_role("button", name="Switch off").click()
    expect(heron).to_contain_text("Switched off")
