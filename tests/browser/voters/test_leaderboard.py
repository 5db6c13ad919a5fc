"""The leaderboard's pages on a real site, with its real worker."""

import itertools
import random

import pytest
from playwright.sync_api import expect

from ratings.formats import Outcome, Vote
from tests.arena.leaderboard.seeding import inside, store_defeats, store_imported
from tests.browser.pages import check_page
from tests.scripted_server import ScriptedServer
from tests.site import Site
from tests.support import wait_for

ODD_NAME = "<b>org</b>/a model with a long name, 7B instruct " + "x" * 60
IMPORTED = [ODD_NAME, *(f"Model {letter}" for letter in "ABCDEFGHIJKLM")]
LIVE = ["ada", "bo", "weak"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaderboard")
    with ScriptedServer() as server, Site(folder) as site:
        site.api("PATCH", "policy/", {"auto_retire": False})
        names = [site.submit_endpoint(name, server.base_url) for name in LIVE]
        site.wait_until_deployed(*names)
        inside(site, store_imported, simulated_votes([*IMPORTED, *names]))
        wait_for(lambda: site.api("GET", "leaderboard/?category=code")["results"], "the ratings")
        yield site


def simulated_votes(best_first):
    """Each model is 25 Elo better than the next, and the last is far behind."""
    generator = random.Random(1)
    strengths = {name: -25 * place for place, name in enumerate(best_first)}
    strengths[best_first[-1]] -= 400

    def play(a, b, category):
        won = generator.random() < 1 / (1 + 10 ** ((strengths[b] - strengths[a]) / 400))
        return Vote(a, b, Outcome.A if won else Outcome.B, category=category)

    pairs = itertools.combinations(best_first, 2)
    return [play(*pair, category) for pair in pairs for category in ["code", "chat"] * 6]


def vote(site, voter):
    """Returns the two models."""
    battle = site.api("POST", "battles/", {"voter": voter})["id"]
    site.api("POST", f"battles/{battle}/messages/", {"text": f"A question from {voter}"})
    ballot = site.api("POST", f"battles/{battle}/vote/", {"winner": "tie"})
    return ballot["a"], ballot["b"]


@pytest.mark.parametrize("name", ["", "head-to-head/", "compare/", "method/"])
def test_a_page_is_accessible_and_fits_the_screen(site, page, name):
    page.goto(f"{site.url}/leaderboard/{name}")
    check_page(page, f"leaderboard-{name.strip('/') or 'index'}")


def test_filters_and_order_live_in_the_address(site, page):
    page.goto(f"{site.url}/leaderboard/")
    page.get_by_label("Search").press_sequentially("_v1")
    page.get_by_label("Category").select_option("code")
    expect(page).to_have_url(f"{site.url}/leaderboard/?search=_v1&category=code")
    page.get_by_role("link", name="Model", exact=True).click()
    expect(page.locator(".board .model-name")).to_have_text(["ada_v1", "bo_v1", "weak_v1"])
    expect(page.get_by_label("Search")).to_have_value("_v1")
    page.go_back()
    expect(page.get_by_role("heading", name="Leaderboard")).to_be_visible()


def test_a_vote_appears_without_a_reload_or_a_move_of_focus(site, page):
    page.goto(f"{site.url}/leaderboard/")
    votes = sum(row["num_battles"] for row in site.api("GET", "leaderboard/")["results"]) // 2
    link = page.get_by_role("link", name="Battles", exact=True)
    link.focus()
    vote(site, "reader")
    expect(page.locator("#board-summary")).to_contain_text(f"{votes + 1:,} counted votes")
    expect(link).to_be_focused()


def test_the_worker_retires_a_loser_and_the_page_says_why(site, page):
    page.goto(f"{site.url}/leaderboard/retirements/")
    inside(site, store_defeats, "weak_v1", "ada_v1", "bo_v1")
    site.api("PATCH", "policy/", {"auto_retire": True, "keep_best": 2})
    expect(page.locator("#retired")).to_contain_text("proves it weaker")
    assert site.status("weak_v1") == "inactive"
    check_page(page, "leaderboard-retirements")
