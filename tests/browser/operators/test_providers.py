"""From a new operator's first key to six models in battles, and their cost on the board."""

import pytest
from playwright.sync_api import expect

from tests.browser.pages import check_page, follow, press, see
from tests.scripted_providers import KEY, scripted_provider
from tests.support import wait_for


@pytest.fixture
def servers():
    with scripted_provider("openai") as openai, scripted_provider("openrouter") as openrouter:
        yield {"openai": openai, "openrouter": openrouter}


def connect(page, preset, server):
    form = page.get_by_role("form", name="Connect a provider")
    form.get_by_label("Provider").select_option(preset)
    expect(form.get_by_label("API key")).to_be_empty()
    form.get_by_label("API key").fill(KEY)
    form.get_by_text("URL, name, budget and headers").click()
    form.get_by_label("Base URL").fill(server.base_url)
    press(form, "Connect")
    return page.get_by_role("region", name=preset)


def test_six_models_of_two_providers_battle_after_one_visit_to_one_page(site, desk, servers):
    desk.goto(f"{site.url}/operate/providers/")
    for preset, server in servers.items():
        card = connect(desk, preset, server)
        for place, model in enumerate(server.models):
            card.get_by_role("checkbox", name=model).check()
            if preset == "openai":
                card.get_by_label(f"$ in, for {model}").fill(str(0.1 * 4**place))
                card.get_by_label(f"$ out, for {model}").fill(str(0.4 * 4**place))
        check_page(desk, f"providers-{preset}")
        press(card, "Add to the arena")
        see(card, "Added 3 models.")
    expect(desk.locator(".status-deployed")).to_have_count(6, timeout=120_000)

    def all_have_a_cost():
        battle = site.api("POST", "battles/", {"voter": f"hosted-{next(voters)}"})["id"]
        site.api("POST", f"battles/{battle}/messages/", {"text": "Is the lamp lit?"})
        site.api("POST", f"battles/{battle}/vote/", {"winner": "a"})
        rows = site.everything("leaderboard/")
        return sum(bool(row["num_battles"] and row["cost_per_reply"]) for row in rows) == 6

    voters = iter(range(10_000))
    wait_for(all_have_a_cost, "each model's cost")
    desk.goto(f"{site.url}/leaderboard/")
    check_page(desk, "leaderboard-with-costs")
    follow(desk.get_by_role("navigation", name="Leaderboard"), "Cost")
    see(desk, "US dollars for 1,000 replies, on a log scale")
    check_page(desk, "leaderboard-cost")

    desk.goto(f"{site.url}/edit/gpt-4-1_v1/")
    check_page(desk, "submission-edit")
    desk.get_by_label("Display name").fill("Renamed")
    press(desk, "Save")
    expect(desk.get_by_role("heading", level=1)).to_contain_text("Renamed")
