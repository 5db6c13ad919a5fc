"""An operator's journey, on a real site whose models are scripted."""

import pytest
from playwright.sync_api import expect

from tests.browser.pages import check_page, follow, press, see
from tests.scripted_server import ScriptedServer
from tests.site import Site


@pytest.fixture(scope="module")
def models():
    with ScriptedServer() as server:
        server.script("kestrel", text="The right answer.")
        server.script("wren", text="A wrong answer.")
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


def tab(page, name):
    page.get_by_role("navigation", name="Operate").get_by_role("link", name=name).click()


def vote_for_the_right_answer(site, number):
    route = f"battles/{site.api('POST', 'battles/', {'voter': f'user-{number}'})['id']}"
    turn = site.api("POST", f"{route}/messages/", {"text": "What is the answer?"})
    merit = {
        side: ("right" in turn[side]["text"]) - ("wrong" in turn[side]["text"]) for side in "ab"
    }
    site.api("POST", f"{route}/vote/", {"winner": max(merit, key=merit.get)})


def test_an_operator_watches_steers_and_audits_the_arena(site, models, desk):
    follow(desk, "Operate")
    see(desk, "Battles need two models")
    check_page(desk, "dashboard-empty")

    names = [site.submit_endpoint(name, models.base_url) for name in ("kestrel", "marlin", "wren")]
    site.submit(model_repo=str(site.home.parent / "no-such-folder"))
    site.wait_until_deployed(*names)
    for number in range(20):
        vote_for_the_right_answer(site, number)
    expect(desk.locator(".stats div").filter(has_text="Votes, last hour")).to_contain_text("20")
    expect(desk.get_by_role("region", name="Failed pipelines")).to_contain_text("no-such-folder")

    tab(desk, "Policy")
    desk.get_by_label("Keep best").fill("1")
    press(desk, "Save the policy")
    see(desk, "greater than or equal to 2")
    desk.get_by_label("Keep best").fill("2")
    desk.get_by_label("Dry run").check()
    press(desk, "Save the policy")
    see(desk, "The policy is saved")
    check_page(desk, "policy")

    tab(desk, "Dashboard")
    at_risk = desk.get_by_role("region", name="Models at risk")
    expect(at_risk).to_contain_text("At risk")
    check_page(desk, "dashboard")
    press(at_risk, "Protect")

    tab(desk, "Submissions")
    see(desk.get_by_role("listitem"), "Protected")
    press(desk, "Deactivate kestrel_v1")
    expect(desk.get_by_role("button", name="Activate kestrel_v1", exact=True)).to_be_visible()
    check_page(desk, "submissions")

    tab(desk, "Audit log")
    see(desk, "operator: deactivate submission kestrel_v1")
    see(desk, "keep_best: 3 → 2")
    check_page(desk, "audit")


def test_a_route_can_be_tried_from_the_api_docs(site, page):
    page.goto(f"{site.url}/api/docs/")
    page.get_by_placeholder("Filter by tag").fill("leaderboard")
    route = page.locator("#operations-leaderboard-leaderboard_list")
    expect(route).to_be_visible()
    check_page(page, "api-docs")
    route.get_by_role("button").first.click()
    press(route, "Try it out")
    press(route, "Execute")
    expect(route.locator(".live-responses-table")).to_contain_text('"results"')


def test_the_admin_and_the_error_pages_are_sound(site, desk, console_errors):
    desk.goto(f"{site.url}/admin/")
    check_page(desk, "admin")
    desk.goto(f"{site.url}/no/such/page/")
    check_page(desk, "not-found")
    assert "404" in console_errors.pop()
